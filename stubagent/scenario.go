package stubagent

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

// A Scenario says what a stub does. The zero value echoes each prompt. A
// scenario is plain data: any number of stubs may share one.
type Scenario struct {
	// Description is for readers, and for "stubagent --list".
	Description string

	// Turn answers each prompt that none of Prompts matches. If it is empty the
	// prompt is echoed. The turn ends after the last step, if no step ended it.
	Turn Steps
	// Prompts are tried in order; the first that matches is the turn.
	Prompts []Prompt

	// On has steps for methods other than session/prompt, extensions included.
	// They start when the message arrives and run concurrently with the rest of
	// the stub. If they do not answer a request, it is then handled as usual;
	// see [Proceed].
	On map[string]Steps
	// OnStart runs before the first read.
	OnStart Steps
	// OnEOF runs when the input ends, before anything is interrupted.
	OnEOF Steps

	// ProtocolVersion is what initialize answers. Zero means 2 to a client that
	// asks for ACP v2, and otherwise 1. In v2 the stub translates the scenario,
	// whose methods, capabilities and updates keep their names of v1.
	ProtocolVersion int
	// Capabilities replaces the agentCapabilities object. The default offers
	// every stable capability. A request for one that is not offered is refused.
	Capabilities JSON
	// AuthMethods are the ids that authenticate accepts; by default "stub".
	AuthMethods []acp.AuthMethodID
	// RequireAuth is a method, such as "session/new", that fails with -32000
	// while the client is not authenticated.
	RequireAuth string
	// Sessions exist from the start, to be listed, loaded and resumed.
	Sessions []Session
	// PageSize is the length of a page of session/list. Zero means 50.
	PageSize int
	// ConfigOptions are offered by every session, after its mode and model.
	ConfigOptions []ConfigOption

	// Store is a directory in which sessions outlive the stub, with their mode,
	// model, options and history. Any stub with the same Store can list, load
	// and resume them, but only one at a time may have a session open. In a
	// scenario file the path is relative to that file.
	Store string
	// ForgetSettings resets a session's mode, model and options when it is
	// loaded or resumed, as Gemini does.
	ForgetSettings bool

	// Steering offers _session/steering. [AwaitSteer] takes a steer. Steers that
	// no step takes are answered just before the turn ends, each by the first of
	// Prompts that matches or else by an echo. In ACP v2 any prompt during a turn
	// is a steer, whatever Steering says.
	Steering bool
	// Fork adds session/fork to the default Capabilities.
	Fork bool
	// ReplayOnFork sends a fork's history, under the new id, before the result
	// of session/fork, as OpenCode does. It implies Fork.
	ReplayOnFork bool

	// IgnoreEOF keeps the stub, and its steps, running after its input ends.
	IgnoreEOF bool
	// IgnoreTerm makes the process ignore SIGTERM, starting before its first
	// read or write. It has no effect in memory or on Windows.
	IgnoreTerm bool
	// IgnoreCancel keeps a cancel from interrupting a step or changing a stop
	// reason. [AwaitCancel] still sees the cancel.
	IgnoreCancel bool
	// CRLF ends frames with "\r\n".
	CRLF bool
	// StringIDs answers request 1 as "1".
	StringIDs bool
	// ByteDelay, if set, writes one byte at a time with this pause after each.
	ByteDelay time.Duration

	// Replay is the path of a transcript whose agent side is played in place
	// of all the above. In a scenario file it is relative to that file.
	Replay string
	// RealTime keeps the recorded pauses of a replay.
	RealTime bool
}

// A Prompt is the turn for some prompts.
type Prompt struct {
	// Match is a regular expression, searched for in the prompt's text.
	Match string
	Steps Steps
}

// A Session is a session that exists when the stub starts.
type Session struct {
	ID    acp.SessionID
	Title string
	// Dir is its working directory; by default the stub's.
	Dir string
	// History runs when the session is loaded. The turns that the session has
	// had since are replayed after it.
	History Steps
}

// JSON is the text of a JSON value; empty means none. In a scenario file it
// is written as ordinary YAML.
type JSON string

// JSONOf returns the JSON of a value, such as one of package acp's:
//
//	stubagent.Update(stubagent.JSONOf(&acp.UsageUpdate{Used: 10, Size: 100}))
//
// It panics if the value cannot be marshaled.
func JSONOf(value any) JSON {
	data, err := acp.Marshal(value)
	if err != nil {
		panic("stubagent.JSONOf: " + err.Error())
	}
	return JSON(data)
}

func (s Scenario) check() error {
	rest := s
	rest.Description, rest.Replay, rest.RealTime = "", "", false
	switch {
	case s.RealTime && s.Replay == "":
		return errors.New(`"real_time" needs "replay"`)
	case s.Replay != "" && !reflect.ValueOf(rest).IsZero():
		return errors.New(`"replay" can be combined only with "real_time"`)
	}
	options := map[acp.SessionConfigID]bool{}
	for _, option := range s.allOptions() {
		if options[option.ID] {
			return fmt.Errorf("two config options have the id %q", option.ID)
		}
		options[option.ID] = true
	}
	seen := map[acp.SessionID]bool{}
	for _, session := range s.Sessions {
		if seen[session.ID] {
			return fmt.Errorf("two sessions have the id %q", session.ID)
		}
		seen[session.ID] = true
	}
	return nil
}

func (p Prompt) check() error {
	_, err := regexp.Compile(p.Match)
	return errors.Join(required("match", p.Match), err)
}

func (s Session) check() error { return required("id", s.ID) }

func required[T comparable](field string, value T) error {
	var zero T
	if value == zero {
		return fmt.Errorf("%q is required", field)
	}
	return nil
}
