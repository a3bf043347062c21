package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

const bookmarkVersion = 1

// A Bookmark is what [Agent.RestoreSession] needs to carry on with a session in
// another process. Store it with encoding/json. Later releases will read it.
//
// It holds no secret: no environment, MCP server, prompt or history. The agent
// keeps the history, usually under its home directory.
type Bookmark struct {
	// Version is that of the format, and is 1.
	Version int `json:"version"`
	// Agent is the name that the agent gave in the handshake, if any.
	Agent          string        `json:"agent,omitempty"`
	SessionID      acp.SessionID `json:"sessionId"`
	Dir            string        `json:"dir"`
	AdditionalDirs []string      `json:"additionalDirs,omitempty"`
	Mode           string        `json:"mode,omitempty"`
	Model          string        `json:"model,omitempty"`
	// Options has the other settings, as [Session.SetOption] takes them.
	Options map[acp.SessionConfigID]string `json:"options,omitempty"`
}

// Bookmark returns the session's id, directories and current settings. It also
// works after the session or its agent has ended. Take a new one after each turn
// and each change of a setting: the agent can change settings too.
//
// Most agents store a session only once it has had a prompt.
func (s *Session) Bookmark() Bookmark {
	b, redact := s.bookmark(), s.agent.secrets.Text
	b.Mode, b.Model = redact(b.Mode), redact(b.Model)
	for id, value := range b.Options {
		b.Options[id] = redact(value)
	}
	return b
}

func (s *Session) bookmark() Bookmark {
	state := s.State()
	s.mu.Lock()
	mode := state.option(acp.CategoryMode, s.choices.option(acp.CategoryMode))
	model := state.option(acp.CategoryModel, s.choices.option(acp.CategoryModel))
	s.mu.Unlock()
	b := Bookmark{
		Version: bookmarkVersion, Agent: s.agent.Info().Name, SessionID: s.id,
		Dir: s.cfg.Dir, AdditionalDirs: slices.Clone(s.cfg.AdditionalDirs), Mode: state.Mode, Model: state.Model,
	}
	for i := range state.Options {
		// An option of another type cannot be set, and could hold any text.
		if o := &state.Options[i]; o != mode && o != model && (o.Type == acp.ConfigSelect || o.Type == acp.ConfigBoolean) {
			setEntry(&b.Options, o.ID, state.value(setting{option: o.ID}))
		}
	}
	return b
}

// RestoreSession reopens a session as [Agent.ReopenSession] does, and then gives
// it the bookmark's mode, model and options. Some agents forget those. If it
// cannot, it closes the session and fails, usually with [ErrUnsupported] or
// [ErrNotApplied]. If the agent has no such session, the error is
// [ErrSessionNotFound].
//
// Dir, Mode and Model of cfg, where set, take the place of the bookmark's. With
// another Dir, only cfg's AdditionalDirs apply. Options that another mode or model
// does not offer are left out, with a warning. All else comes from cfg: pass the
// policy, the MCP servers and the system prompt again.
func (a *Agent) RestoreSession(ctx context.Context, b Bookmark, cfg SessionConfig) (*Session, error) {
	switch name := a.Info().Name; {
	case b.Version > bookmarkVersion:
		return nil, fmt.Errorf("restore session: the bookmark has version %d, and this release reads version %d", b.Version, bookmarkVersion)
	case b.Version < 1 || b.SessionID == "" || b.Dir == "":
		return nil, errors.New("restore session: the bookmark lacks its version, session id or directory")
	case b.Agent != "" && name != "" && b.Agent != name:
		return nil, fmt.Errorf("restore session %q: it belongs to the agent %q, and this is %q", b.SessionID, b.Agent, name)
	}
	return b.open(ctx, cfg, func(cfg SessionConfig) (*Session, error) { return a.ReopenSession(ctx, b.SessionID, cfg) })
}

// open opens a session in the bookmark's directories, and gives it the settings.
func (b Bookmark) open(ctx context.Context, cfg SessionConfig, open func(SessionConfig) (*Session, error)) (*Session, error) {
	if cfg.Dir = cmp.Or(cfg.Dir, b.Dir); cfg.Dir == b.Dir && cfg.AdditionalDirs == nil {
		cfg.AdditionalDirs = b.AdditionalDirs
	}
	mode, model := cmp.Or(cfg.Mode, b.Mode), cmp.Or(cfg.Model, b.Model)
	overridden := mode != b.Mode || model != b.Model
	b.Mode, b.Model, cfg.Mode, cfg.Model = mode, model, "", ""
	s, err := open(cfg)
	if err != nil {
		return nil, err
	}
	if err := s.applyBookmark(ctx, b, overridden); err != nil {
		_ = s.Close(ctx)
		return nil, fmt.Errorf("restore the settings of session %q: %w", b.SessionID, err)
	}
	return s, nil
}

// settingPasses bounds the rounds of choosing. One choice can bring the values of
// another, or reset it, and agents do not say which.
const settingPasses = 3

// applyBookmark chooses each setting that differs, until none does.
func (s *Session) applyBookmark(ctx context.Context, b Bookmark, overridden bool) error {
	defer s.beginChoosing()()
	refused := map[setting]error{}
	for range settingPasses {
		changed := false
		for _, want := range b.settings() {
			if s.has(want) {
				continue
			}
			err := s.chooseAgain(ctx, want)
			if err != nil && !errors.Is(err, ErrUnsupported) && !errors.Is(err, ErrNotApplied) {
				return err
			}
			refused[want.setting], changed = err, changed || err == nil
		}
		if !changed {
			break
		}
	}
	for _, want := range b.settings() {
		switch err := refused[want.setting]; {
		case s.has(want):
			s.keepChoice(want)
		case overridden && want.category == "" && errors.Is(err, ErrUnsupported):
			s.agent.warn(s, WarningSettingChanged, "an option was not carried over to another mode or model", err.Error())
		default:
			return cmp.Or(err, notApplied(want.setting, want.value, s.current(want.setting)))
		}
	}
	return nil
}

// chooseAgain takes the offered value that the bookmark's stands for, which may
// have been redacted.
func (s *Session) chooseAgain(ctx context.Context, want choice) error {
	state := s.State()
	offered := state.values(want.category)
	if o := state.optionByID(want.option); o != nil {
		offered = o.Options.All()
	}
	for _, o := range offered {
		if s.agent.secrets.Text(string(o.Value)) == want.value {
			want.value = string(o.Value)
			break
		}
	}
	if want.category != "" {
		return s.choose(ctx, want.category, want.value)
	}
	return s.SetOption(ctx, want.option, want.value)
}

func (b Bookmark) settings() []choice {
	all := []choice{{setting: setting{category: acp.CategoryModel}, value: b.Model}, {setting: setting{category: acp.CategoryMode}, value: b.Mode}}
	for _, id := range slices.Sorted(maps.Keys(b.Options)) {
		all = append(all, choice{setting: setting{option: id}, value: b.Options[id]})
	}
	return slices.DeleteFunc(all, func(c choice) bool { return c.value == "" })
}

func (s *Session) current(what setting) string {
	state := s.State()
	return state.value(what)
}

// has also matches a value that Bookmark redacted.
func (s *Session) has(want choice) bool {
	value := s.current(want.setting)
	return value == want.value || s.agent.secrets.Text(value) == want.value
}

// keepChoice has the caller warned if the agent later changes a restored setting.
func (s *Session) keepChoice(c choice) {
	value := s.current(c.setting)
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.state.option(c.category, s.choices.option(c.category)); c.category != "" && o != nil {
		c.option = o.ID
	}
	s.choices.record(c.setting, value, true)
}
