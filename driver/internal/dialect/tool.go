package dialect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
)

// A call is what must be kept of a tool call to state its patches in v1, where a
// field can only be replaced.
type call struct {
	session   acp.SessionID
	id        acp.ToolCallID
	titled    bool
	finished  bool
	content   []acp.ToolCallContent
	meta      []byte
	size      int  // of content
	showsNew  bool // its content has a terminal that has yet to be flushed
	shortened bool // and the caller has been told
}

// maxContent bounds the items of a call. Each new item restates them all.
const maxContent = 1024

func (s *v2Session) call(session acp.SessionID, id acp.ToolCallID) (c *call, isNew bool) {
	if s.calls.evict == nil {
		s.calls.evict = func(c *call) { s.lostCall = s.lostCall || !c.finished; s.drop(c) }
	}
	if c, isNew = s.calls.get(session, string(id)); isNew {
		c.session, c.id = session, id
		if s.toolBytes += len(id); s.lostCall {
			c.content = []acp.ToolCallContent{unplacedDiff(nil)}
		}
	}
	return c, isNew && !s.lostCall
}

func (s *v2Session) forget(c *call) { s.toolBytes -= len(c.id) + len(c.meta) + c.size }

// drop empties a call that leaves the table, since a terminal may still point to it.
func (s *v2Session) drop(c *call) {
	s.forget(c)
	c.content, c.meta, c.size = nil, nil, 0
}

// sweepTools forgets what has finished. It runs when the agent is idle.
func (s *v2Session) sweepTools() {
	s.lostCall = false
	s.calls.sweep(func(c *call) bool {
		if c.finished {
			s.drop(c)
		}
		return c.finished
	})
	s.terminals.sweep(func(t *terminal) bool {
		if t.exited {
			s.toolBytes -= t.size()
		}
		return t.exited
	})
}

// trimTools forgets the oldest calls and terminals past the limit, but never the
// newest of each.
func (s *v2Session) trimTools() {
	for s.toolBytes > s.cfg.MaxBytes && (s.calls.dropOldest() || s.terminals.dropOldest()) {
	}
}

// decodePatch decodes a call's patch. Null, which v1 ignores, clears a field.
func decodePatch(patch []byte, u *acp.ToolCallUpdate) error {
	if err := acp.Unmarshal(patch, u); err != nil {
		return err
	}
	for name, value := range members(patch) {
		if !isNull(value) {
			continue
		}
		switch name {
		case "title":
			u.Title = new("")
		case "name":
			u.Name = new("")
		case "kind":
			u.Kind = acp.ToolOther
		case "status":
			u.Status = acp.ToolPending
		case "content":
			u.Content = []acp.ToolCallContent{}
		case "locations":
			u.Locations = []acp.ToolCallLocation{}
		case "rawInput":
			u.RawInput = json.RawMessage("null")
		case "rawOutput":
			u.RawOutput = json.RawMessage("null")
		}
	}
	switch u.Status {
	case "paused":
		u.Status = acp.ToolInProgress
	case "cancelled":
		u.Status = acp.ToolFailed
	}
	u.Content = withDiffs(u.Content)
	return nil
}

// patchCall notes what u changes, and gives it the call's whole _meta if metaPatch
// changes that.
func (s *v2Session) patchCall(c *call, u *acp.ToolCallUpdate, metaPatch []byte) {
	s.forget(c)
	if u.Title != nil {
		c.titled = *u.Title != ""
	}
	if u.Status != "" {
		c.finished = u.Status == acp.ToolCompleted || u.Status == acp.ToolFailed
	}
	if u.Content != nil {
		c.content, c.size = slices.Clone(u.Content), memsize.Of(&u.Content)
		s.showTerminals(c, u.Content)
	}
	switch {
	case isObject(metaPatch):
		if len(c.meta)+len(metaPatch) > s.cfg.MaxBytes/8 && c.meta != nil {
			c.meta = nil
			s.sink.Dropped(fmt.Sprintf("the earlier _meta of tool call %.100q", c.id))
		}
		u.Meta = merged(c.meta, metaPatch)
		c.meta = merged(u.Meta, ext.NoOutputMeta)
	case isNull(metaPatch) && c.meta != nil:
		c.meta, u.Meta = nil, json.RawMessage("{}")
	}
	s.toolBytes += len(c.id) + len(c.meta) + c.size
	s.trimTools()
}

func (s *v2Session) toolUpdate(e envelope, raw []byte) error {
	u := new(acp.ToolCallUpdate)
	if err := decodePatch(raw, u); err != nil {
		return err
	}
	c, isNew := s.call(e.SessionID, u.ToolCallID)
	if c.finished && u.Status == acp.ToolPending && u.Title != nil { // its id is used again
		s.forget(c)
		*c, isNew = call{session: c.session, id: c.id}, true
		s.toolBytes += len(c.id)
	}
	s.patchCall(c, u, at(raw, "_meta"))
	e.size = max(e.size, memsize.Of(u))
	if isNew && (u.Title != nil || u.Kind != "" || u.Status != "") {
		s.emit(e, announcement(u))
	} else {
		c.finished = c.finished || isNew // late output, which must not be kept for ever
		s.emit(e, u)
	}
	s.flushTerminals(e, c)
	return nil
}

func announcement(u *acp.ToolCallUpdate) *acp.ToolCall {
	c := new(acp.ToolCall)
	if c.Apply(u); isNull(c.RawInput) {
		c.RawInput = nil
	}
	if isNull(c.RawOutput) {
		c.RawOutput = nil
	}
	return c
}

// toolContent appends an item to a call's content.
func (s *v2Session) toolContent(e envelope, raw []byte) error {
	u := new(acp.ToolCallUpdate)
	if err := decodePatch(builder(nil).add("toolCallId", at(raw, "toolCallId")).add("content", slices.Concat([]byte("["), at(raw, "content"), []byte("]"))).done(), u); err != nil {
		return err
	}
	if len(u.Content) == 0 {
		return errors.New("its content is missing or malformed")
	}
	c, _ := s.call(e.SessionID, u.ToolCallID)
	s.forget(c)
	added := memsize.Of(&u.Content)
	if len(c.content) >= maxContent || len(c.content) > 0 && c.size+added > s.cfg.MaxBytes/8 {
		s.shorten(c)
	}
	s.showTerminals(c, u.Content)
	c.content, c.size = append(c.content, u.Content...), c.size+added
	s.toolBytes += len(c.id) + len(c.meta) + c.size
	// The updates share their items, so each counts only for its own.
	u.Content, e.size = slices.Clip(c.content), max(e.size, added)
	s.trimTools()
	s.emit(e, u)
	s.flushTerminals(e, c)
	return nil
}

// shorten drops the older half of a call's content. If more than plain blocks go,
// a diff that cannot be placed stands for them, which no policy on paths allows.
func (s *v2Session) shorten(c *call) {
	cut := (len(c.content) + 1) / 2
	var kept []acp.ToolCallContent
	if slices.ContainsFunc(c.content[:cut], func(item acp.ToolCallContent) bool { _, plain := item.(*acp.Content); return !plain }) {
		kept = append(kept, unplacedDiff(nil))
	}
	c.content = append(kept, c.content[cut:]...)
	c.size = memsize.Of(&c.content)
	if !c.shortened {
		c.shortened = true
		s.sink.Dropped(fmt.Sprintf("the earliest content of tool call %.100q", c.id))
	}
}

// unplacedDiff is a change to files that cannot be named.
func unplacedDiff(raw json.RawMessage) acp.ToolCallContent {
	return &acp.UnknownToolCallContent{Type: "diff", Raw: json.RawMessage(cmp.Or(string(raw), `{"type":"diff"}`))}
}
