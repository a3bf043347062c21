package driver

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// This file keeps secrets out of entries, which are sent to browsers and stored.
// It does so as they are written: a closed session's secrets are later forgotten.

// redacted returns e without the known secrets. If that leaves no valid entry, as
// when a secret is a word of the protocol, it returns a warning instead.
func (q *sequence) redacted(e Entry) Entry {
	said := Entry{
		Kind: "-", Subagent: e.Subagent, Content: e.Content, Update: e.Update, ToolCall: e.ToolCall,
		Options: e.Options, Option: e.Option, Result: e.Result, Error: e.Error,
	}
	if !redact.MayBeIn(q.secrets, &said) { // encoding takes many times as long as all the rest
		return e
	}
	data, err := said.MarshalJSON()
	changed := false
	if err == nil {
		data, changed, err = q.secrets.KnownJSON(data)
	}
	if err == nil && !changed {
		return e
	}
	var clean Entry
	if err == nil {
		err = json.Unmarshal(data, &clean)
	}
	if err != nil || (clean.Update == nil) != (e.Update == nil) || (clean.ToolCall == nil) != (e.ToolCall == nil) || (clean.Result == nil) != (e.Result == nil) {
		return Entry{Kind: EntryWarning, Time: e.Time, Warning: &Warning{
			Kind: WarningUndecoded, Message: "an entry was left out, because it could not be redacted", Detail: string(e.Kind),
		}}
	}
	clean.Kind, clean.Time, clean.Turn, clean.Replayed, clean.Question = e.Kind, e.Time, e.Turn, e.Replayed, e.Question
	return clean
}

// heldText is the end of a message so far, which may be the start of a secret.
type heldText struct {
	subagent acp.SessionID
	replayed bool
	chunk    chunk
	text     string
}

// maxIdleHold is how long held text waits between turns, where nothing says that
// a message has ended.
const maxIdleHold = 5 * time.Second

// addText adds an update if it is a chunk of text, and reports whether it is. A
// model writes a secret in several chunks, so the end of one may wait for the next.
func (q *sequence) addText(e Entry, size int) bool {
	c, isChunk := chunkOf(e.Update)
	block, isText := c.Content.(*acp.TextContent)
	if !isText {
		if _, isCall := e.Update.(*acp.ToolCall); isCall || isChunk {
			q.releaseTextOf(e.Subagent)
		}
		return false
	}
	text := block.Text
	if i := q.heldBy(e.Subagent); i >= 0 && c.continues(q.held[i].chunk) && e.Replayed == q.held[i].replayed {
		text = q.held[i].text + text
		q.held = slices.Delete(q.held, i, i+1)
	}
	q.releaseTextOf(e.Subagent)
	text, held := q.secrets.Piece(text)
	if held != "" {
		rest := c
		if rest.replaces() { // which only its first part may do
			rest.Meta = nil
		}
		q.held = append(q.held, heldText{e.Subagent, e.Replayed, rest, held})
	}
	if text != block.Text {
		e.Update, size = c.withText(text), size+max(0, len(text)-len(block.Text))
	}
	if c.Meta != nil || block.Meta != nil || block.Annotations != nil {
		q.add(e)
	} else { // nearly every entry, and the rest of add would take many times as long
		e.Time, e.Turn = time.Now().UTC(), q.turn
		q.entries.Append(e, entrySize+size)
	}
	return true
}

func (q *sequence) heldBy(subagent acp.SessionID) int {
	return slices.IndexFunc(q.held, func(h heldText) bool { return h.subagent == subagent })
}

// releaseTextOf adds the text that was held back from a message that has ended.
func (q *sequence) releaseTextOf(subagent acp.SessionID) {
	if i := q.heldBy(subagent); i >= 0 {
		q.add(Entry{Kind: EntryUpdate, Update: q.held[i].chunk.withText(q.held[i].text), Subagent: subagent, Replayed: q.held[i].replayed})
		q.held = slices.Delete(q.held, i, i+1)
	}
}

// releaseWhenIdle adds the held text after maxIdleHold, unless another update comes first.
func (q *sequence) releaseWhenIdle(mu *sync.Mutex) {
	q.stopIdleTimer()
	var timer *time.Timer
	timer = time.AfterFunc(maxIdleHold, func() {
		mu.Lock()
		defer mu.Unlock()
		if q.idleTimer == timer {
			q.releaseText()
		}
	})
	q.idleTimer = timer
}

func (q *sequence) stopIdleTimer() {
	if q.idleTimer != nil {
		q.idleTimer.Stop()
		q.idleTimer = nil
	}
}

func (q *sequence) releaseText() {
	q.stopIdleTimer()
	for len(q.held) > 0 {
		q.releaseTextOf(q.held[0].subagent)
	}
	for len(q.outputs) > 0 {
		q.releaseOutput(0)
	}
}
