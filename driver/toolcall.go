package driver

import (
	"encoding/json"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
)

// A ToolCall is a tool call with its updates merged. Status is never empty, and
// Kind only in a [PermissionRequest] about no call. A ToolCall never arrives as an
// update, so a type switch needs no case for it.
type ToolCall struct {
	acp.ToolCall
	// Cancelled says that the call was open when we cancelled its turn.
	// Status stays what the agent last said, and agents differ in that.
	Cancelled bool

	// Command is the command line of a call that runs one, and otherwise empty.
	// Unless it ran in a hosted terminal, it is the agent's own account.
	Command string
	// Output is what the command has printed, with its standard error. It may hold
	// control sequences and the agent's own remarks, such as why it did not run.
	Output string
	// OutputTruncated says that part of Output is missing. A call keeps the last
	// 1 MiB, or an eighth of [Options.MaxQueueBytes] if that is less.
	OutputTruncated bool
	// ExitCode is nil if it is not known. Status does not tell: some agents call a
	// command that failed completed.
	ExitCode *int
}

// toolCallJSON keeps the embedded call's methods from hiding the other fields.
type toolCallJSON struct {
	Call            *acp.ToolCall `json:"call"`
	Cancelled       bool          `json:"cancelled,omitempty"`
	Command         string        `json:"command,omitempty"`
	Output          string        `json:"output,omitempty"`
	OutputTruncated bool          `json:"outputTruncated,omitempty"`
	ExitCode        *int          `json:"exitCode,omitempty"`
}

// MarshalJSON writes an object with the members "call", "cancelled", "command",
// "output", "outputTruncated" and "exitCode". It leaves out those that are zero.
func (c ToolCall) MarshalJSON() ([]byte, error) {
	return json.Marshal(toolCallJSON{&c.ToolCall, c.Cancelled, c.Command, c.Output, c.OutputTruncated, c.ExitCode})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (c *ToolCall) UnmarshalJSON(data []byte) error {
	decoded := toolCallJSON{Call: &c.ToolCall}
	err := json.Unmarshal(data, &decoded)
	*c = ToolCall{c.ToolCall, decoded.Cancelled, decoded.Command, decoded.Output, decoded.OutputTruncated, decoded.ExitCode}
	return err
}

// trackTool merges m and returns the call, which is valid while mu is held.
func (s *Session) trackTool(m tools.Message) (call *ToolCall, size int) {
	phase := tools.BetweenTurns
	switch {
	case s.replaying:
		phase = tools.Replaying
	case s.turn != nil && s.cancelled:
		phase = tools.InCancelledTurn
	case s.turn != nil:
		phase = tools.InTurn
	}
	if m.TitleIsCommand = ext.TitleIsCommand(s.agent.Info().Name); s.host != nil {
		m.Terminals = s.hostedOutput
	}
	merged, size, change := s.tools.Merge(m, phase, s.agent.opts.MaxQueueBytes)
	call = (*ToolCall)(merged)
	if s.turn != nil && m.Session == s.id && change == tools.NewCall {
		s.turn.reply.endMessage()
	}
	s.sequence.toolChanged(s, m, call, change)
	if change != tools.NoChange && s.agent.observed() {
		s.agent.emitSized(Event{Kind: EventToolCall, Session: s, SessionID: m.Session, Turn: s.turn, ToolCall: new(*call)}, size)
	}
	return call, size
}

// hostedOutput is the session's [tools.Terminals].
func (s *Session) hostedOutput(id acp.TerminalID) (line string, out ext.Output, ok bool) {
	t := s.host.Shown(id)
	if t == nil {
		return "", out, false
	}
	text, truncated, exit := t.Output()
	out = ext.Output{Text: text, HasText: true, Truncated: truncated}
	if exit != nil && exit.Code >= 0 {
		out.ExitCode = &exit.Code
	}
	return ext.JoinCommand(t.Command, t.Args), out, true
}
