package driver

import (
	"context"
	"fmt"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// SetMode chooses one of [State.Modes] by its value, through the config option
// if the agent has one. A value that is not listed gives [ErrUnsupported].
func (s *Session) SetMode(ctx context.Context, mode string) error {
	state := s.State()
	if o := state.option(acp.CategoryMode); o != nil {
		return s.SetOption(ctx, o.ID, mode)
	}
	if !listed(state.Modes, mode) {
		return notListed("mode", mode, state.Modes)
	}
	request := &acp.SetSessionModeRequest{SessionID: s.id, ModeID: acp.SessionModeID(mode)}
	return s.set(ctx, acp.MethodSessionSetMode, request, func([]byte) error {
		s.state.Mode = mode
		return nil
	})
}

// SetModel chooses one of [State.Models] by its value: through the config
// option if the agent has one, and otherwise with session/set_model, which is
// not in stable ACP. A value that is not listed gives [ErrUnsupported].
func (s *Session) SetModel(ctx context.Context, model string) error {
	state := s.State()
	if o := state.option(acp.CategoryModel); o != nil {
		return s.SetOption(ctx, o.ID, model)
	}
	if !listed(state.Models, model) {
		return notListed("model", model, state.Models)
	}
	request := &acp.SetSessionModelRequest{SessionID: s.id, ModelID: acp.ModelID(model)}
	return s.set(ctx, acp.MethodSessionSetModel, request, func([]byte) error {
		s.state.Model = model
		return nil
	})
}

// SetOption gives one of [State.Options] one of its listed values. For an
// option that is on or off, those are "true" and "false". Any other option or
// value gives [ErrUnsupported].
func (s *Session) SetOption(ctx context.Context, id acp.SessionConfigID, value string) error {
	options := s.State().Options
	i := slices.IndexFunc(options, func(o acp.SessionConfigOption) bool { return o.ID == id })
	if i < 0 {
		return unsupported(fmt.Sprintf("the option %q", id))
	}
	request := &acp.SetSessionConfigOptionRequest{SessionID: s.id, ConfigID: id, Value: acp.SessionConfigValueID(value)}
	choices := options[i].Options.All()
	if options[i].Type == acp.ConfigBoolean {
		request.Type, request.Value, request.Bool = acp.ConfigBoolean, "", value == "true"
		choices = []acp.SessionConfigSelectOption{{Value: "true"}, {Value: "false"}}
	}
	if !listed(choices, value) {
		return notListed(plain.Strip(string(id)), value, choices)
	}
	return s.set(ctx, acp.MethodSessionSetConfigOption, request, func(result []byte) error {
		var r acp.SetSessionConfigOptionResponse
		err := decode(result, &r)
		if err == nil {
			s.state.Options = r.ConfigOptions
		}
		return err
	})
}

// set makes a call whose answer changes the state, in order with the updates
// that do.
func (s *Session) set(ctx context.Context, method string, request any, fold func(result []byte) error) error {
	if err := s.Err(); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return s.agent.call(ctx, method, request, func(result []byte) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return fold(result)
	})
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
