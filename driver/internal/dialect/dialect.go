// Package dialect holds all that differs between the versions of ACP. The driver
// thinks in the messages of v1. A [Dialect] turns those into what the agent reads,
// and what the agent writes back into them. docs/v2.md lists the translations.
package dialect

import "github.com/acpdrive/acpdrive/acp"

// A Dialect is one version of ACP. It has no state.
type Dialect interface {
	// Request returns the request to send for one of v1.
	Request(method string, params []byte) (wireMethod string, wireParams []byte, err error)
	// Result returns the result that v1 would have given to method.
	Result(method string, result []byte) []byte
	// ResultKey returns a key that every result of wireMethod has, or "".
	ResultKey(wireMethod string) string
	// Steer says how to add a message to a running turn. meta may be nil.
	Steer() (method string, meta []byte)
	// Question decodes a request for permission.
	Question(params []byte) (*Question, error)
	// RawKinds returns the kinds of update that must reach [Session.Update]
	// undecoded, as an [*acp.UnknownUpdate].
	RawKinds() []acp.UpdateKind
	// MayEndTurn reports whether a message that could not be read may have been
	// an update that ends a turn.
	MayEndTurn(text []byte) bool
	// NewSession returns the translator of one session and its subagents.
	NewSession(Sink, Config) Session
}

// Config is what a [Session] needs of the driver's options.
type Config struct {
	// These are the optional parts of v1 that the caller takes.
	Plans, Notices, Compaction, Subagents bool
	// MaxBytes bounds what a Session keeps.
	MaxBytes int
}

// A Session translates what depends on earlier messages. Only the connection's
// reader may call it, and with no lock held, because it calls its [Sink].
type Session interface {
	// Opened takes the result that opened the session.
	Opened(result []byte)
	// Update takes an update of the session or of a subagent.
	Update(n *acp.SessionNotification, size int)
	// Asked takes a question before it is put to a policy, and may add to it.
	Asked(*Question)
	// Prompted takes the result of a prompt.
	Prompted(result []byte) (End, error)
	// Steered takes the answer to a steer. refusal is the agent's error, if any.
	Steered(result []byte, refusal *acp.Error) SteerOutcome
}

// A Sink is the driver's side of a [Session].
type Sink interface {
	ID() acp.SessionID
	// Mode returns the session's mode, as of the last update delivered.
	Mode() string
	// Phase says what the session's turn is waiting for.
	Phase() Phase
	// Deliver is given each update, in the terms of v1.
	Deliver(n *acp.SessionNotification, size int)
	// Adopt routes a subagent's updates and requests to the session.
	Adopt(subagent acp.SessionID)
	// Replaced says that text of the reply which was delivered no longer stands.
	Replaced(acp.MessageID)
	// Active says that the agent has reported that it is working.
	Active()
	// Idle says that the agent has stopped working. That ends a turn whose prompt
	// the agent has accepted.
	Idle(End)
	// Dropped tells of something that was left out to stay within a limit.
	Dropped(what string)
}

// A Phase is how far a session's turn has come.
type Phase int

// The phases.
const (
	NoTurn    Phase = iota
	Prompting       // a prompt or a steer has no answer yet
	Working
)

// An End says how a turn ends.
type End struct {
	acp.PromptResponse
	// Failure is the JSON of the error that ended the turn, or nil.
	Failure []byte
	// Later says that the prompt was only accepted. [Sink.Idle] will end the turn.
	Later bool
	// Repeat says that the agent may only have repeated how earlier work ended.
	Repeat bool
}

// A Question is a request for permission.
type Question struct {
	acp.RequestPermissionRequest
	// Title and Description are the question's own. v1 has neither.
	Title, Description string
	// NoCall says that the question is about no tool call. ToolCall then only
	// describes it, and Command is set if it is about a command.
	NoCall  bool
	Command string

	patch []byte // the call as the agent wrote it
}

// A SteerOutcome is what the agent did with a steer.
type SteerOutcome string

// The known outcomes. All but Continues are words of the extension to v1.
const (
	Injected       SteerOutcome = "injected"
	PromptRequired SteerOutcome = "promptRequired"
	StartedNewTurn SteerOutcome = "startedNewTurn"
	SteerFailed    SteerOutcome = "failed"
	// Continues says that the agent took the message and works until the next
	// [Sink.Idle], even if it had stopped before. No agent can spell it.
	Continues SteerOutcome = "\xffcontinues"
)
