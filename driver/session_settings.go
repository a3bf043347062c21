package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// SetMode chooses one of [State.Modes] by its value, through the config option
// if the agent has one. The errors are as for [Session.SetOption].
func (s *Session) SetMode(ctx context.Context, mode string) error {
	return s.choose(ctx, acp.CategoryMode, mode)
}

// SetModel chooses one of [State.Models] by its value: through the config
// option if the agent has one, and otherwise with session/set_model, which is
// not in stable ACP. If several options are about the model, it takes the one
// that lists the value. The errors are as for [Session.SetOption].
func (s *Session) SetModel(ctx context.Context, model string) error {
	return s.choose(ctx, acp.CategoryModel, model)
}

// SetOption gives one of [State.Options] one of its listed values. For an
// option that is on or off, those are "true" and "false".
//
// Any other option or value gives [ErrUnsupported]. If the agent answers that it
// has another value, the error is [ErrNotApplied]. If it moves to another value
// later, there is a warning of the kind [WarningSettingChanged].
func (s *Session) SetOption(ctx context.Context, id acp.SessionConfigID, value string) error {
	state := s.State()
	o := state.optionByID(id)
	if o == nil {
		return unsupported(fmt.Sprintf("the option %q", id))
	}
	request := &acp.SetSessionConfigOptionRequest{SessionID: s.id, ConfigID: id, Value: acp.SessionConfigValueID(value)}
	values := o.Options.All()
	if o.Type == acp.ConfigBoolean {
		request.Type, request.Value, request.Bool = acp.ConfigBoolean, "", value == "true"
		values = []acp.SessionConfigSelectOption{{Value: "true"}, {Value: "false"}}
	}
	if !listed(values, value) {
		return notListed(plain.Strip(string(id)), value, values)
	}
	return s.set(ctx, setting{option: id}, value, acp.MethodSessionSetConfigOption, request)
}

// applyChoices chooses the config's mode and model. Each may decide which values
// the other has, and choosing one may reset the other.
func (s *Session) applyChoices(ctx context.Context) error {
	mode, model := s.cfg.Mode, s.cfg.Model
	switch {
	case mode == "" && model == "":
		return nil
	case model == "":
		return s.SetMode(ctx, mode)
	case mode == "":
		return s.SetModel(ctx, model)
	}
	defer s.beginChoosing()()
	state := s.State()
	_, modeFirst := state.find(acp.CategoryMode, mode)
	if modeFirst {
		if err := s.SetMode(ctx, mode); err != nil {
			return err
		}
	}
	if err := s.SetModel(ctx, model); err != nil || modeFirst && s.State().Mode == mode {
		return err
	}
	if err := s.SetMode(ctx, mode); err != nil {
		return err
	}
	if has := s.State().Model; has != model {
		return notApplied(setting{category: acp.CategoryModel}, model, has)
	}
	return nil
}

// optionsLag is how long to wait for the options that an answer left out.
const optionsLag = time.Second

func (s *Session) choose(ctx context.Context, category acp.SessionConfigOptionCategory, value string) error {
	updated := s.optionsExpected()
	state := s.State()
	what, ok := state.find(category, value)
	if !ok && updated != nil { // the last choice may have brought this value
		select {
		case <-updated:
		case <-time.After(optionsLag):
		case <-ctx.Done():
			return contextError(ctx)
		}
		state = s.State()
		what, ok = state.find(category, value)
	}
	switch {
	case !ok:
		return notListed(string(category), value, state.values(category))
	case what.option != "":
		return s.set(ctx, what, value, acp.MethodSessionSetConfigOption,
			&acp.SetSessionConfigOptionRequest{SessionID: s.id, ConfigID: what.option, Value: acp.SessionConfigValueID(value)})
	case category == acp.CategoryMode:
		return s.set(ctx, what, value, acp.MethodSessionSetMode, &acp.SetSessionModeRequest{SessionID: s.id, ModeID: acp.SessionModeID(value)})
	}
	return s.set(ctx, what, value, acp.MethodSessionSetModel, &acp.SetSessionModelRequest{SessionID: s.id, ModelID: acp.ModelID(value)})
}

// set makes the request, and checks the value that the agent then has.
func (s *Session) set(ctx context.Context, what setting, value, method string, request any) error {
	if err := s.Err(); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	defer s.beginChoosing()()
	has, certain, err := s.setOnce(ctx, what, value, method, request)
	if err == nil && has != value && !certain {
		// The update that showed another value may have been sent before the
		// agent read the request. The next one cannot have been.
		has, _, err = s.setOnce(ctx, what, value, method, request)
	}
	if err == nil && has != value {
		err = fmt.Errorf("%s: %w", method, notApplied(what, value, has))
	}
	return err
}

// setOnce folds the answer into the state, in order with the updates. certain is
// false if the value that it returns comes from an update and not the answer.
func (s *Session) setOnce(ctx context.Context, what setting, value, method string, request any) (has string, certain bool, err error) {
	s.mu.Lock()
	updates := s.choices.updatesOf(what)
	s.mu.Unlock()
	err = s.agent.call(ctx, method, request, func(result []byte) error {
		var r acp.SetSessionConfigOptionResponse
		// ACP requires the options. Agents also answer {}, as for a load.
		if what.option != "" && decode(result, &r) != nil {
			if err := decode(result, &acp.LoadSessionResponse{}); err != nil {
				return err
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		c := s.choices
		if certain = len(r.ConfigOptions) > 0; certain {
			s.state.Options = r.ConfigOptions
			c.optionsCame()
		} else if c.updatesOf(what) == updates {
			s.state.assign(what, value)
			if what.option != "" && c.expected == nil {
				c.expected = make(chan struct{})
			}
		}
		has = cmp.Or(s.state.value(what), value) // an option that is gone says nothing
		c.record(what, value, has == value)
		return nil
	})
	return has, certain, err
}

func notApplied(what setting, asked, has string) error {
	return fmt.Errorf("%w: %v is %.200q, not %q", ErrNotApplied, what, has, asked)
}

func listed(choices []acp.SessionConfigSelectOption, value string) bool {
	return slices.ContainsFunc(choices, func(c acp.SessionConfigSelectOption) bool { return string(c.Value) == value })
}

func notListed(what, value string, choices []acp.SessionConfigSelectOption) error {
	if len(choices) == 0 {
		return unsupported("a choice of " + what)
	}
	values := make([]acp.SessionConfigValueID, len(choices))
	for i, c := range choices {
		values[i] = c.Value
	}
	return unsupported(fmt.Sprintf("the %s %q, only %q", what, value, values))
}
