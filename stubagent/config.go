package stubagent

import "slices"

// A configOption is a choice that every session offers. Its id is also its
// category, and its first value the default.
type configOption struct {
	id, name string
	values   []string
}

var (
	modeOption    = configOption{"mode", "Mode", []string{"code", "ask"}}
	configOptions = []configOption{modeOption, {"model", "Model", []string{"stub-small", "stub-large"}}}
)

func (s *session) modes() object {
	var modes []object
	for _, id := range modeOption.values {
		modes = append(modes, object{"id": id, "name": id})
	}
	return object{"currentModeId": s.settings[modeOption.id], "availableModes": modes}
}

func (s *session) configOptions() []object {
	var options []object
	for _, option := range configOptions {
		var values []object
		for _, value := range option.values {
			values = append(values, object{"value": value, "name": value})
		}
		options = append(options, object{
			"id": option.id, "name": option.name, "category": option.id, "type": "select",
			"currentValue": s.settings[option.id], "options": values,
		})
	}
	return options
}

// choose sets an option and returns them all.
func (s *script) choose(id, value string) (options []object, err error) {
	if !slices.ContainsFunc(configOptions, func(o configOption) bool { return o.id == id && slices.Contains(o.values, value) }) {
		return nil, refusal(codeBadParams, "Invalid params: no option %q with the value %q", id, value)
	}
	s.withSession(s.sessionID, func(known *session) {
		known.settings[id] = value
		options = known.configOptions()
	})
	return options, nil
}

// The mode is offered both as a mode and as an option, so a change made one
// way is announced the other way.

func (s *script) setMode() (object, error) {
	options, err := s.choose(modeOption.id, s.exchange.params.ModeID)
	if err == nil {
		err = s.update(object{"sessionUpdate": "config_option_update", "configOptions": options})
	}
	return object{}, err
}

func (s *script) setConfigOption() (object, error) {
	id, value := s.exchange.params.ConfigID, textAt(s.exchange.params.Value, "")
	options, err := s.choose(id, value)
	if err == nil && id == modeOption.id {
		err = s.update(object{"sessionUpdate": "current_mode_update", "currentModeId": value})
	}
	return object{"configOptions": options}, err
}
