package driver

import (
	"math"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
)

// A Conversation is what a session's entries add up to. The zero value is empty.
// It grows with the conversation, and is not safe for concurrent use.
type Conversation struct {
	// Entries are the entries so far, folded:
	//   - The text chunks of a message are one EntryUpdate.
	//   - All that is said of a tool call is one EntryToolCall.
	//   - Updates that State holds are left out.
	//
	// Each keeps the place, Cursor and Time of its first part. If a session that is
	// opened again replays its history, the replay replaces the earlier entries.
	Entries []Entry
	// Pending has the questions that need an answer.
	Pending []Entry
	// State has what updates have said, such as the title and the plan. Only
	// [Session.State] also has the settings with which the session was opened.
	State State
	// Running says that a turn has started and not ended.
	Running bool
	// Cursor is that of the last entry added. Watch from it to go on.
	Cursor Cursor

	messages map[acp.SessionID]*openMessage // by subagent
	tools    tools.Tracker
	calls    map[*tools.Call]int // where each is in Entries
	earlier  int                 // how many Entries a replay would repeat
}

// An openMessage is one that the next chunk may continue.
type openMessage struct {
	index int
	first chunk
	text  strings.Builder
}

// Add folds in the next entry. It ignores one that it has had. If entries were
// skipped, or are of another sequence, it first adds an EntryGap or EntryRestart.
func (c *Conversation) Add(e Entry) {
	if e.Cursor.Stream != c.Cursor.Stream {
		c.restart(e)
	}
	missed := e.Cursor.Seq - c.Cursor.Seq
	switch {
	case missed <= 0:
		return
	case e.Kind == EntryGap:
		e.Missed = missed
	case missed > 1:
		c.Add(Entry{Kind: EntryGap, Cursor: Cursor{e.Cursor.Stream, e.Cursor.Seq - 1}, Time: e.Time, Pending: c.Pending})
	}
	c.Cursor = e.Cursor
	if e.Kind != EntryWarning && e.Kind != EntryGap {
		c.Running = e.Turn != 0 && e.Kind != EntryTurnEnd
	}
	if !c.absorb(e) {
		c.Entries = append(c.Entries, e)
	}
}

// restart begins the sequence that e is of.
func (c *Conversation) restart(e Entry) {
	known := c.Cursor != Cursor{}
	*c = Conversation{Entries: c.Entries, State: c.State, Cursor: Cursor{Stream: e.Cursor.Stream}}
	if known || e.Kind == EntryRestart {
		c.Entries = append(c.Entries, Entry{Kind: EntryRestart, Cursor: c.Cursor, Time: e.Time})
		c.earlier = len(c.Entries)
	}
}

// absorb reports whether e needs no place of its own.
func (c *Conversation) absorb(e Entry) bool {
	switch e.Kind {
	case EntryUpdate:
		return c.absorbUpdate(e)
	case EntryToolCall:
		c.mergeCall(e, tools.Update, tools.AsUpdate(&e.ToolCall.ToolCall))
		return true
	case EntryQuestion:
		c.mergeCall(e, tools.Question, tools.AsUpdate(&e.ToolCall.ToolCall))
		c.Pending = append(c.Pending, e)
	case EntryAnswer:
		c.Pending = slices.DeleteFunc(slices.Clone(c.Pending), func(q Entry) bool { return q.Cursor.Seq == e.Question })
	case EntrySteer:
		if m := c.messages[""]; m != nil && m.first.MessageID == "" { // otherwise the next id marks the place
			delete(c.messages, "")
		}
	case EntryGap:
		c.messages, c.Pending = nil, slices.Clone(e.Pending)
	case EntryTurnStart, EntryTurnEnd:
		c.endTurn(e.Result != nil && e.Result.Cancelled)
	}
	return false
}

func (c *Conversation) absorbUpdate(e Entry) bool {
	switch u := e.Update.(type) {
	case *acp.ToolCall:
		c.mergeCall(e, tools.Announcement, tools.AsUpdate(u))
	case *acp.ToolCallUpdate:
		c.mergeCall(e, tools.Update, u)
	case *acp.SubagentUpdate:
		c.State.foldSubagent(e.Subagent, u)
	case *acp.SessionInfoUpdate, *acp.CurrentModeUpdate, *acp.ConfigOptionUpdate, *acp.AvailableCommandsUpdate,
		*acp.UsageUpdate, *acp.Plan, *acp.PlanUpdate, *acp.PlanRemoved:
		if e.Subagent != "" {
			return false
		}
		c.State.fold(u)
	default:
		piece, ok := chunkOf(u)
		return ok && c.joinChunk(e, piece)
	}
	return true
}

func (c *Conversation) joinChunk(e Entry, piece chunk) (joined bool) {
	if e.Replayed && c.earlier > 0 {
		c.dropEarlier()
	}
	if piece.replaces() && c.replaceMessage(e, piece) {
		return true
	}
	block, isText := piece.Content.(*acp.TextContent)
	m := c.messages[e.Subagent]
	switch {
	case !isText:
		delete(c.messages, e.Subagent)
	case m != nil && piece.continues(m.first) && e.Replayed == c.Entries[m.index].Replayed:
		m.text.WriteString(block.Text)
		c.Entries[m.index].Update = m.first.withText(m.text.String())
		return true
	default:
		m = &openMessage{index: len(c.Entries), first: piece}
		m.text.WriteString(block.Text)
		setEntry(&c.messages, e.Subagent, m)
	}
	return false
}

// replaceMessage leaves one entry of piece's message, with piece's text. It reports
// false if the message has none.
func (c *Conversation) replaceMessage(e Entry, piece chunk) bool {
	first := -1
	for i := len(c.Entries) - 1; i >= c.earlier; i-- {
		if old, ok := chunkOf(c.Entries[i].Update); ok && old.kind == piece.kind && old.MessageID == piece.MessageID && c.Entries[i].Subagent == e.Subagent {
			if first >= 0 {
				c.removeEntry(first)
			}
			first = i
		}
	}
	if first < 0 {
		return false
	}
	c.Entries[first].Update = e.Update
	if m := c.messages[e.Subagent]; m != nil && m.index == first {
		m.text.Reset()
		m.text.WriteString(acp.TextOf(piece.Content))
	}
	return true
}

func (c *Conversation) removeEntry(index int) {
	c.Entries = slices.Concat(c.Entries[:index], c.Entries[index+1:])
	for call, i := range c.calls {
		if i > index {
			c.calls[call]--
		}
	}
	for subagent, m := range c.messages {
		if m.index == index {
			delete(c.messages, subagent)
		} else if m.index > index {
			m.index--
		}
	}
}

// dropEarlier drops the entries of earlier sequences.
func (c *Conversation) dropEarlier() {
	for call := range c.calls {
		c.calls[call] -= c.earlier
	}
	c.Entries, c.messages, c.earlier = slices.Clone(c.Entries[c.earlier:]), nil, 0
}

// mergeCall follows the session's own rules, as for an id that is used again.
func (c *Conversation) mergeCall(e Entry, source tools.Source, fields *acp.ToolCallUpdate) {
	if e.ToolCall != nil {
		fields.Meta = nil // an update has already added its chunk of output
	}
	call, _, change := c.tools.Merge(tools.Message{Session: e.Subagent, Source: source, Fields: fields}, tools.InTurn, math.MaxInt)
	if e.ToolCall != nil { // the session knows more, such as a hosted terminal's output
		*call = tools.Call(*e.ToolCall)
	}
	if change == tools.NewCall {
		delete(c.messages, e.Subagent)
		setEntry(&c.calls, call, len(c.Entries))
		c.Entries = append(c.Entries, Entry{Kind: EntryToolCall, Cursor: e.Cursor, Time: e.Time, Turn: e.Turn, Subagent: e.Subagent, Replayed: e.Replayed})
	}
	c.showCall(call)
}

func (c *Conversation) showCall(call *tools.Call) {
	if i, ok := c.calls[call]; ok {
		c.Entries[i].ToolCall = new(ToolCall(*call))
	}
}

func (c *Conversation) endTurn(cancelled bool) {
	if cancelled {
		c.tools.CancelOpen()
	}
	c.tools.EndTurn(c.showCall)
	c.messages = nil
}
