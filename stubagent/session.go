package stubagent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A session is guarded by the agent's lock. It outlives session/close.
type session struct {
	id, dir, title string
	serial         int // orders session/list, and is never reused
	extraDirs      []string
	open           bool
	settings       map[string]string
	origin         string // the id of the Scenario.Sessions entry that it is, or was forked from
	mcpServers     []jsontext.Value
	history        []jsontext.Value
}

// The callers of session, addSession and newSessionID hold a.mu.
func (a *agent) session(id string) *session {
	if i := slices.IndexFunc(a.sessions, func(s *session) bool { return s.id == id }); i >= 0 {
		return a.sessions[i]
	}
	return nil
}

func (a *agent) addSession(id string) *session {
	a.sessionSerial++
	s := &session{id: id, serial: a.sessionSerial, settings: a.scenario.defaultSettings()}
	a.sessions = append(a.sessions, s)
	return s
}

func (a *agent) newSessionID() string {
	for {
		a.sessionCount++
		id := fmt.Sprint("session-", a.sessionCount)
		if a.session(id) != nil {
			continue
		}
		if claimed, err := a.store.claim(id); claimed || err != nil {
			a.checkStore(err)
			return id
		}
	}
}

// past returns the scenario's History steps for a session.
func (a *agent) past(s *session) Steps {
	for _, saved := range a.scenario.Sessions {
		if string(saved.ID) == s.origin {
			return saved.History
		}
	}
	return nil
}

// withSession calls f under the lock, and reports whether the session exists.
func (a *agent) withSession(id string, f func(*session)) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.session(id)
	if s != nil {
		f(s)
	}
	return s != nil
}

func (a *agent) setting(id, name string) (value string) {
	a.withSession(id, func(s *session) {
		if value = s.settings[name]; name == "cwd" {
			value = s.dir
		}
	})
	return value
}

func (a *agent) remember(id string, update jsontext.Value) {
	a.withSession(id, func(s *session) {
		s.history = append(s.history, update)
		a.checkStore(a.store.append(id, update))
	})
}

func (a *agent) rememberPrompt(e *exchange) {
	for _, block := range e.params.Prompt {
		a.remember(e.sessionID, encode(object{"sessionUpdate": "user_message_chunk", "content": block}))
	}
}

// openSession makes the session if need be, and returns its modes and options.
func (a *agent) openSession(id string, p params) object {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.session(id)
	if s == nil {
		s = a.addSession(id)
	}
	s.open, s.dir, s.extraDirs, s.mcpServers = true, p.Cwd, p.AdditionalDirectories, p.MCPServers
	a.checkStore(a.store.save(s))
	return object{"modes": s.modes(), "configOptions": a.configOptions(s)}
}

func (s *script) newSession() (object, error) {
	return s.openSession(s.sessionID, s.exchange.params).with("sessionId", s.sessionID), nil
}

func (s *script) resumeSession() (object, error) {
	exists := s.withSession(s.sessionID, func(known *session) {
		if s.scenario.ForgetSettings {
			known.settings = s.scenario.defaultSettings()
		}
	})
	if !exists {
		return nil, noSession(s.sessionID)
	}
	return s.openSession(s.sessionID, s.exchange.params), nil
}

func (s *script) loadSession() (object, error) {
	if err := s.replayHistory(); err != nil {
		return nil, err
	}
	return s.resumeSession()
}

func (s *script) forkSession() (object, error) {
	exists := s.withSession(s.sessionID, func(parent *session) {
		fork := s.addSession(s.newSessionID())
		fork.open, fork.title, fork.origin = true, parent.title, parent.origin
		fork.settings, fork.history = maps.Clone(parent.settings), slices.Clone(parent.history)
		s.sessionID = fork.id
	})
	if !exists {
		return nil, noSession(s.sessionID)
	}
	result, err := s.newSession()
	if s.scenario.ReplayOnFork {
		err = s.replayHistory()
	}
	return result, err
}

func (s *script) replayHistory() error {
	var past Steps
	var history []jsontext.Value
	s.withSession(s.sessionID, func(known *session) { past, history = s.past(known), known.history })
	if err := s.run(past); err != nil {
		return err
	}
	for _, update := range history {
		if err := s.update(update); err != nil {
			return err
		}
	}
	return nil
}

func (s *script) closeSession() (object, error) {
	s.withSession(s.sessionID, func(known *session) { known.open = false })
	s.mu.Lock()
	turns := s.cancelTurns(s.exchange)
	s.mu.Unlock()
	for _, turn := range turns {
		if err := until(s.life, turn.done); err != nil {
			return nil, err
		}
	}
	return object{}, nil
}

func (s *script) deleteSession() (object, error) {
	s.mu.Lock()
	s.sessions = slices.DeleteFunc(s.sessions, func(known *session) bool { return known.id == s.sessionID })
	s.checkStore(s.store.delete(s.sessionID))
	s.mu.Unlock()
	return s.closeSession()
}

func (s *script) listSessions() (object, error) {
	const prefix = "after-"
	p := s.exchange.params
	digits, prefixed := strings.CutPrefix(cmp.Or(p.Cursor, prefix+"0"), prefix)
	after, err := strconv.Atoi(digits)
	if !prefixed || err != nil {
		return nil, refusal(codeBadParams, "Invalid params: no cursor %q", p.Cursor)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var page []object
	for _, known := range s.sessions {
		if known.serial <= after || p.Cwd != "" && known.dir != p.Cwd {
			continue
		}
		if len(page) == cmp.Or(s.scenario.PageSize, 50) {
			return object{"sessions": page, "nextCursor": fmt.Sprint(prefix, after)}, nil
		}
		info := object{"sessionId": known.id, "cwd": known.dir}
		if known.title != "" {
			info["title"] = known.title
		}
		if len(known.extraDirs) > 0 {
			info["additionalDirectories"] = known.extraDirs
		}
		page, after = append(page, info), known.serial
	}
	return object{"sessions": page}, nil
}
