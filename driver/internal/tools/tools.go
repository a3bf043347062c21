// Package tools merges the messages that describe a session's tool calls.
package tools

import (
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// A Call is a tool call with its updates merged. It converts to the driver's
// ToolCall.
type Call struct {
	acp.ToolCall
	Cancelled       bool
	Command         string
	Output          string
	OutputTruncated bool
	ExitCode        *int
}

// overhead is what a call counts for beside its fields.
const overhead = 512

// A Source is the kind of message that names a call.
type Source int

// The sources.
const (
	Announcement Source = iota // tool_call
	Question                   // session/request_permission
	Update                     // tool_call_update
)

// A Message says something about a call.
type Message struct {
	Session acp.SessionID
	Source  Source
	Fields  *acp.ToolCallUpdate

	Terminals      Terminals // nil if none are hosted
	TitleIsCommand bool      // for a call that has no rawInput
}

// A Phase is what the session is doing when a message comes.
type Phase int

// The phases.
const (
	BetweenTurns Phase = iota
	Replaying
	InTurn
	InCancelledTurn
)

// A Change is what a message did to its call, beyond setting fields.
type Change int

// The changes.
const (
	NoChange Change = iota
	NewStatus
	NewCall
)

func (c *Call) isOpen() bool { return c.Status != acp.ToolCompleted && c.Status != acp.ToolFailed }

// carriedOver is how many open calls outlive their turn, for the sake of late
// updates and requests that name them.
const carriedOver = 16

// A Tracker holds the calls of one session. The zero value is empty. It is not
// safe for concurrent use.
type Tracker struct {
	byKey   map[toolKey]*trackedCall
	order   []*trackedCall
	bytes   int
	open    int // calls of this turn that have not finished
	dropped bool

	incomplete bool
	forgotten  forgotten
}

type toolKey struct {
	session acp.SessionID // subagents number their calls on their own
	call    acp.ToolCallID
}

type trackedCall struct {
	Call
	commandState
	session   acp.SessionID
	sizes     fieldSizes
	size      int
	inTurn    bool
	announced bool     // a tool_call has described it
	lost      fieldSet // dropped for a limit, and not stated since
}

// continuedBy reports whether m, which has c's id, is about c. Agents use ids
// again, and a policy must not judge a new call by an old one's kind or paths.
func (c *trackedCall) continuedBy(m Message, phase Phase) bool {
	u := m.Fields
	retitled := u.Title != nil && *u.Title != c.Title
	switch {
	case m.Source == Update:
		return true
	case m.Source == Question:
		fromEarlierTurn := !c.inTurn && phase != BetweenTurns
		return c.isOpen() && (!fromEarlierTurn || !c.Cancelled && !retitled)
	case !c.inTurn:
		return false
	case !c.isOpen():
		return !retitled && u.Status == c.Status // the last word, said twice
	}
	return !c.announced || !retitled
}

func (c *trackedCall) key() toolKey { return toolKey{c.session, c.ToolCallID} }

func (c *trackedCall) openInTurn() int {
	if c.inTurn && c.isOpen() {
		return 1
	}
	return 0
}

// AsUpdate turns an announcement into the fields of a [Message].
func AsUpdate(c *acp.ToolCall) *acp.ToolCallUpdate {
	u := &acp.ToolCallUpdate{
		ToolCallID: c.ToolCallID, Title: &c.Title, Kind: c.Kind, Status: c.Status,
		Content: c.Content, Locations: c.Locations, RawInput: c.RawInput, RawOutput: c.RawOutput, Meta: c.Meta,
	}
	if c.Name != "" {
		u.Name = &c.Name
	}
	return u
}

func (t *Tracker) add(c *trackedCall) {
	if t.byKey == nil {
		t.byKey = map[toolKey]*trackedCall{}
	}
	t.byKey[c.key()] = c
	t.order = append(t.order, c)
}

func (t *Tracker) trim(limit int) {
	for t.bytes > limit && len(t.order) > 1 {
		c := t.order[0]
		t.order[0], t.order = nil, t.order[1:]
		if t.byKey[c.key()] == c {
			delete(t.byKey, c.key())
			if c.isOpen() {
				t.forgotten.add(c)
			}
		}
		t.bytes -= c.size
		t.open -= c.openInTurn()
		t.dropped = t.dropped || c.inTurn
	}
}

// CancelOpen marks the turn's unfinished calls as cancelled.
func (t *Tracker) CancelOpen() {
	for _, c := range t.order {
		c.Cancelled = c.Cancelled || c.openInTurn() > 0
	}
}

// Merge folds m into its call, and drops the oldest calls past limit bytes. It
// returns the call, which is valid until the next Merge, and the call's size.
func (t *Tracker) Merge(m Message, phase Phase, limit int) (call *Call, size int, change Change) {
	u := m.Fields
	c := t.byKey[toolKey{m.Session, u.ToolCallID}]
	inherits := c != nil && c.continuedBy(m, phase)
	if c != nil && !inherits && c.inTurn && !c.isOpen() {
		c = nil // the finished call stays in the turn, beside the new one
	}
	unknown := c == nil
	if unknown {
		c = &trackedCall{session: m.Session}
	}
	status, fresh := c.Status, !inherits && !c.inTurn
	t.open -= c.openInTurn()
	if !inherits {
		blank := acp.ToolCall{ToolCallID: u.ToolCallID, Kind: acp.ToolOther, Status: acp.ToolPending}
		if !fresh {
			blank.Status = status // the same open call, described anew
		}
		c.ToolCall, c.announced, c.sizes, c.lost = blank, false, fieldSizes{}, 0
		c.resetCommand()
	}
	if unknown && m.Source != Announcement {
		c.lost = t.forgotten.fields(c.key())
	}
	if c.lost != 0 {
		c.lost &^= fieldsStated(u)
	}
	t.incomplete = c.lost != 0
	c.announced = c.announced || m.Source == Announcement
	c.Apply(u)
	// An unknown call with no status, title or kind is late output of one that is over.
	if phase == Replaying || unknown && m.Source == Update && u.Status == "" && u.Title == nil && u.Kind == "" {
		return &c.Call, c.size, NoChange
	}
	if unknown {
		t.add(c)
	}
	if fresh {
		c.Cancelled = phase == InCancelledTurn && c.isOpen()
	}
	c.inTurn = phase != BetweenTurns
	t.open += c.openInTurn()
	c.readCommand(m, limit)
	if t.resize(c, u, limit) && c.inTurn {
		t.dropped = true
	}
	t.trim(limit)
	if fresh {
		change = NewCall
	} else if c.Status != status {
		change = NewStatus
	}
	return &c.Call, c.size, change
}

// AnyOpen reports whether a call of this turn has not finished.
func (t *Tracker) AnyOpen() bool { return t.open > 0 }

// Len returns the number of calls held, which the turn's do not exceed.
func (t *Tracker) Len() int { return len(t.order) }

// EndTurn gives each of the turn's calls to collect, in order, and reports
// whether any were dropped.
func (t *Tracker) EndTurn(collect func(*Call)) (dropped bool) {
	old := *t
	*t = Tracker{}
	for _, c := range old.order {
		if c.inTurn {
			collect(&c.Call)
		}
	}
	open := slices.DeleteFunc(old.order, func(c *trackedCall) bool { return !c.isOpen() })
	for _, c := range open[max(0, len(open)-carriedOver):] {
		c.inTurn = false
		t.add(c)
		t.bytes += c.size
	}
	return old.dropped
}
