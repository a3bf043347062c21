package stubagent

import (
	"cmp"
	"errors"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// A ConfigOption is a choice that every session offers. Steps read its value
// as ${session.options.ID}.
type ConfigOption struct {
	ID       acp.SessionConfigID
	Name     string // by default the id
	Category string // such as thought_level; by default none
	// Values are the choices. The first is the default.
	Values []string
}

func (o ConfigOption) check() error {
	return errors.Join(required("id", o.ID), required("values", len(o.Values)))
}

var (
	modeOption  = ConfigOption{"mode", "Mode", "mode", []string{"code", "ask"}}
	modelOption = ConfigOption{"model", "Model", "model", []string{"stub-small", "stub-large"}}
)

func (s Scenario) allOptions() []ConfigOption {
	return append([]ConfigOption{modeOption, modelOption}, s.ConfigOptions...)
}

func (s Scenario) defaultSettings() map[string]string {
	settings := map[string]string{}
	for _, option := range s.allOptions() {
		settings[string(option.ID)] = option.Values[0]
	}
	return settings
}

func (s *session) modes() object {
	var modes []object
	for _, id := range modeOption.Values {
		modes = append(modes, object{"id": id, "name": id})
	}
	return object{"currentModeId": s.settings["mode"], "availableModes": modes}
}

func (a *agent) configOptions(s *session) []object {
	var options []object
	for _, option := range a.scenario.allOptions() {
		var values []object
		for _, value := range option.Values {
			values = append(values, object{"value": value, "name": value})
		}
		offer := object{
			"id": option.ID, "name": cmp.Or(option.Name, string(option.ID)), "type": "select",
			"currentValue": s.settings[string(option.ID)], "options": values,
		}
		if option.Category != "" {
			offer["category"] = option.Category
		}
		options = append(options, offer)
	}
	return options
}

// choose sets an option and returns them all.
func (s *script) choose(id, value string) (options []object, err error) {
	if !slices.ContainsFunc(s.scenario.allOptions(), func(o ConfigOption) bool { return string(o.ID) == id && slices.Contains(o.Values, value) }) {
		return nil, refusal(codeBadParams, "Invalid params: no option %q with the value %q", id, value)
	}
	s.withSession(s.sessionID, func(known *session) {
		known.settings[id] = value
		s.checkStore(s.store.save(known))
		options = s.configOptions(known)
	})
	return options, nil
}

// The mode is offered both as a mode and as an option, so a change made one
// way is announced the other way.

func (s *script) setMode() (object, error) {
	options, err := s.choose("mode", s.exchange.params.ModeID)
	if err == nil {
		err = s.update(object{"sessionUpdate": "config_option_update", "configOptions": options})
	}
	return object{}, err
}

func (s *script) setConfigOption() (object, error) {
	id, value := s.exchange.params.ConfigID, textAt(s.exchange.params.Value, "")
	options, err := s.choose(id, value)
	if err == nil && id == "mode" && !s.v2.Load() {
		err = s.update(object{"sessionUpdate": "current_mode_update", "currentModeId": value})
	}
	return object{"configOptions": options}, err
}
