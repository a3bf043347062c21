package driver

import (
	"encoding/json"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// A ToolCall is a tool call with its updates merged. Kind and Status are never
// empty. It is not itself one of the updates that a type switch knows.
type ToolCall struct {
	acp.ToolCall
	// Cancelled says that the call was open when we cancelled its turn.
	// Status stays the agent's last word, in which agents differ.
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

func (c *ToolCall) isOpen() bool { return c.Status != acp.ToolCompleted && c.Status != acp.ToolFailed }

// carriedOver is how many open calls outlive their turn, for the sake of late
// updates and requests that name them.
const carriedOver = 16

// toolCalls merges a session's tool calls. Session.mu guards it.
type toolCalls struct {
	byKey   map[toolKey]*trackedCall
	order   []*trackedCall
	bytes   int
	open    int // calls of this turn that have not finished
	dropped bool
}

type toolKey struct {
	session acp.SessionID // subagents number their calls on their own
	call    acp.ToolCallID
}

type trackedCall struct {
	ToolCall
	session acp.SessionID
	size    int
	inTurn  bool
}

func (c *trackedCall) key() toolKey { return toolKey{c.session, c.ToolCallID} }

func (c *trackedCall) openInTurn() int {
	if c.inTurn && c.isOpen() {
		return 1
	}
	return 0
}

// asUpdate lets a call that is announced twice, or after a request for
// permission has named it, keep what was known of it.
func asUpdate(c *acp.ToolCall) *acp.ToolCallUpdate {
	u := &acp.ToolCallUpdate{
		ToolCallID: c.ToolCallID, Title: &c.Title, Kind: c.Kind, Status: c.Status,
		Content: c.Content, Locations: c.Locations, RawInput: c.RawInput, RawOutput: c.RawOutput, Meta: c.Meta,
	}
	if c.Name != "" {
		u.Name = &c.Name
	}
	return u
}

// A mention is the way in which a message names a tool call.
type mention int

const (
	announces mention = iota
	asks
	updates
)

// trackTool merges u and returns the call, which is valid while mu is held.
func (s *Session) trackTool(session acp.SessionID, u *acp.ToolCallUpdate, how mention, size int) *trackedCall {
	t := &s.tools
	c := t.byKey[toolKey{session, u.ToolCallID}]
	unknown := c == nil
	if unknown {
		c = &trackedCall{session: session}
	}
	// A new call inherits nothing from an earlier turn's that had its id.
	fresh := unknown || how == announces && !c.inTurn
	if fresh {
		c.ToolCall = ToolCall{ToolCall: acp.ToolCall{ToolCallID: u.ToolCallID, Kind: acp.ToolOther, Status: acp.ToolPending}}
	}
	status := c.Status
	t.open -= c.openInTurn()
	c.Apply(u)
	// What neither opens nor names a call is late output of one that is over.
	if s.replaying || unknown && how == updates && u.Status == "" && u.Title == nil && u.Kind == "" {
		return c
	}
	if unknown {
		t.add(c)
	}
	if fresh {
		c.Cancelled = s.cancelled && s.turn != nil && c.isOpen()
	}
	c.inTurn = s.turn != nil
	t.open += c.openInTurn()
	// Updates replace fields, so the largest is a fair measure of the call.
	if size += eventSize; size > c.size {
		t.bytes, c.size = t.bytes+size-c.size, size
	}
	t.trim(s.agent.opts.MaxQueueBytes)
	if (fresh || c.Status != status) && s.agent.observed() {
		s.agent.emitSized(Event{Kind: EventToolCall, Session: s, SessionID: session, Turn: s.turn, ToolCall: new(c.ToolCall)}, c.size)
	}
	return c
}

func (t *toolCalls) add(c *trackedCall) {
	if t.byKey == nil {
		t.byKey = map[toolKey]*trackedCall{}
	}
	t.byKey[c.key()] = c
	t.order = append(t.order, c)
}

func (t *toolCalls) trim(limit int) {
	for t.bytes > limit && len(t.order) > 1 {
		c := t.order[0]
		t.order[0], t.order = nil, t.order[1:]
		delete(t.byKey, c.key())
		t.bytes -= c.size
		t.open -= c.openInTurn()
		t.dropped = t.dropped || c.inTurn
	}
}

func (t *toolCalls) cancelOpen() {
	for _, c := range t.order {
		c.Cancelled = c.Cancelled || c.openInTurn() > 0
	}
}

// endTurn returns the turn's calls, and whether any were dropped.
func (t *toolCalls) endTurn() (calls []ToolCall, dropped bool) {
	old := *t
	*t = toolCalls{}
	calls = slices.Grow(calls, len(old.order))
	for _, c := range old.order {
		if c.inTurn {
			calls = append(calls, c.ToolCall)
		}
	}
	open := slices.DeleteFunc(old.order, func(c *trackedCall) bool { return !c.isOpen() })
	for _, c := range open[max(0, len(open)-carriedOver):] {
		c.inTurn = false
		t.add(c)
		t.bytes += c.size
	}
	return calls, old.dropped
}
