package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// sessionSettings are what a new session offers. They are part of agentInfo.
type sessionSettings struct {
	Models  *settingInfo  `json:"models,omitempty"`
	Modes   *settingInfo  `json:"modes,omitempty"`
	Options []settingInfo `json:"options,omitempty"`
	// SessionError says why no session could be opened to ask.
	SessionError string `json:"sessionError,omitempty"`
}

type settingInfo struct {
	ID      acp.SessionConfigID             `json:"id,omitempty"`
	Name    string                          `json:"name,omitempty"`
	Current string                          `json:"current"`
	Values  []acp.SessionConfigSelectOption `json:"values"`
}

// askSettings opens a session, since agents list these nowhere else, and removes
// it again where the agent can.
func askSettings(ctx context.Context, agent *driver.Agent, dir string) (s sessionSettings) {
	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: dir})
	if err != nil {
		return sessionSettings{SessionError: err.Error()}
	}
	state := session.State()
	_ = agent.DeleteSession(ctx, session.ID()) // most agents have not stored a session with no prompt
	if len(state.Models) > 0 {
		s.Models = &settingInfo{Current: state.Model, Values: state.Models}
	}
	if len(state.Modes) > 0 {
		s.Modes = &settingInfo{Current: state.Mode, Values: state.Modes}
	}
	for _, option := range state.Options {
		current, values := choicesOf(option)
		s.Options = append(s.Options, settingInfo{option.ID, option.Name, current, append([]acp.SessionConfigSelectOption{}, values...)})
	}
	return s
}

func (s sessionSettings) rows() (rows [][]string) {
	if s.SessionError != "" {
		first, _, _ := strings.Cut(s.SessionError, "\n")
		return [][]string{{"Settings", "unknown, since no session opened: " + first}}
	}
	rows = slices.Concat(s.Models.rows("Models", ""), s.Modes.rows("Modes", ""))
	heading := "Options"
	for _, option := range s.Options {
		if !option.repeats(s.Models) && !option.repeats(s.Modes) {
			rows, heading = append(rows, option.rows(heading, string(option.ID)+"=")...), ""
		}
	}
	if heading != "" {
		rows = append(rows, []string{heading, "none"})
	}
	return rows
}

// repeats reports whether the option is the one behind the models or the modes.
func (i *settingInfo) repeats(other *settingInfo) bool {
	return other != nil && slices.EqualFunc(i.Values, other.Values, func(a, b acp.SessionConfigSelectOption) bool { return a.Value == b.Value })
}

// rows gives each value a row, spelled as its flag takes it. i may be nil.
func (i *settingInfo) rows(heading, prefix string) (rows [][]string) {
	if i == nil {
		return [][]string{{heading, "no choice"}}
	}
	for _, choice := range i.Values {
		text := prefix + string(choice.Value)
		if !strings.EqualFold(choice.Name, string(choice.Value)) && choice.Name != "" {
			text += ": " + choice.Name
		}
		if string(choice.Value) == i.Current {
			text += " (current)"
		}
		rows, heading = append(rows, []string{heading, text}), ""
	}
	return rows
}

// choicesOf returns an option's value and its choices, as SetOption spells them.
func choicesOf(option acp.SessionConfigOption) (current string, choices []acp.SessionConfigSelectOption) {
	if option.Type == acp.ConfigBoolean {
		return strconv.FormatBool(option.CurrentBool), []acp.SessionConfigSelectOption{{Value: "true", Name: option.Name}, {Value: "false", Name: option.Name}}
	}
	return string(option.CurrentValue), option.Options.All()
}
