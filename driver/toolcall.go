package driver

import (
	"encoding/json"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
)

// A ToolCall is a tool call with its updates merged. Kind and Status are never
// empty. It never arrives as an update, so a type switch needs no case for it.
type ToolCall struct {
	acp.ToolCall
	// Cancelled says that the call was open when we cancelled its turn.
	// Status stays what the agent last said, and agents differ in that.
	Cancelled bool
}

// toolCallJSON keeps the embedded call's methods from hiding Cancelled.
type toolCallJSON struct {
	Call      *acp.ToolCall `json:"call"`
	Cancelled bool          `json:"cancelled,omitempty"`
}

// MarshalJSON writes an object with the members "call" and "cancelled".
func (c ToolCall) MarshalJSON() ([]byte, error) {
	return json.Marshal(toolCallJSON{&c.ToolCall, c.Cancelled})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (c *ToolCall) UnmarshalJSON(data []byte) error {
	decoded := toolCallJSON{Call: &c.ToolCall}
	err := json.Unmarshal(data, &decoded)
	c.Cancelled = decoded.Cancelled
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
	merged, size, change := s.tools.Merge(m, phase, s.agent.opts.MaxQueueBytes)
	call = (*ToolCall)(merged)
	if s.turn != nil && m.Session == s.id && change == tools.NewCall {
		s.turn.reply.endMessage()
	}
	if change != tools.NoChange && s.agent.observed() {
		s.agent.emitSized(Event{Kind: EventToolCall, Session: s, SessionID: m.Session, Turn: s.turn, ToolCall: new(*call)}, size)
	}
	return call, size
}
