package acp

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// This file decodes by hand the updates that make up nearly all of a stream.
// It knows only their well-formed shapes. A function here that meets anything
// else reports false, and the value is read again by its codec, which alone
// decides what is forgiven and words the errors.

func hotUnmarshal(data []byte, v any) bool {
	s := jsonscan.New(data)
	switch v := v.(type) {
	case *SessionNotification:
		return hotNotification(&s, v) && s.End() == nil
	case *Update:
		*v = readUpdate(&s)
		return s.End() == nil
	}
	return false
}

func hotNotification(s *jsonscan.Scanner, n *SessionNotification) bool {
	if !s.Object() {
		return false
	}
	n.Update, n.Meta = nil, nil
	hasID := false
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "sessionId":
			var id jsonscan.Text
			id, ok = s.Text()
			if b := id.Bytes(); string(b) != string(n.SessionID) {
				n.SessionID = SessionID(b)
			}
			hasID = true
		case "update":
			n.Update = readUpdate(s)
		case "_meta":
			ok = hotMeta(s, &n.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return false
		}
	}
	return hasID && n.Update != nil && s.Err() == nil
}

// readUpdate always consumes one value, since any value is some Update.
func readUpdate(s *jsonscan.Scanner) Update {
	start := *s
	var u Update
	ok := false
	switch tag := firstTag(start, "sessionUpdate"); UpdateKind(tag) {
	case KindAgentMessageChunk:
		u, ok = hotChunk(s, KindAgentMessageChunk)
	case KindAgentThoughtChunk:
		var c *AgentMessageChunk
		c, ok = hotChunk(s, KindAgentThoughtChunk)
		u = (*AgentThoughtChunk)(c)
	case KindUserMessageChunk:
		var c *AgentMessageChunk
		c, ok = hotChunk(s, KindUserMessageChunk)
		u = (*UserMessageChunk)(c)
	case KindToolCall:
		var t toolFields
		if ok = t.read(s, KindToolCall) && t.hasTitle; ok {
			u = t.call()
		}
	case KindToolCallUpdate:
		var t toolFields
		if ok = t.read(s, KindToolCallUpdate); ok {
			u = t.update()
		}
	}
	if !ok {
		*s = start
		u, _ = cold[Update](s)
	}
	return u
}

// cold hands the next value to its codec.
func cold[T any](s *jsonscan.Scanner) (T, bool) {
	v := new(T)
	err := codecFor(reflect.TypeFor[T]()).decode(s, reflect.ValueOf(v).Elem(), rules{})
	return *v, err == nil
}

// hotChunk reads any of the three chunks, which differ only in name. A chunk
// of text takes two allocations: one for its structs, one for its strings.
func hotChunk(s *jsonscan.Scanner, kind UpdateKind) (*AgentMessageChunk, bool) {
	var (
		box = new(struct {
			chunk AgentMessageChunk
			block TextContent
		})
		c        = &box.chunk
		text, id jsonscan.Text
	)
	s.Object()
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "sessionUpdate":
			ok = hotTag(s, string(kind))
		case "content":
			c.Content, text, ok = hotBlock(s, &box.block)
		case "messageId":
			id, ok = s.Text()
			ok = ok || s.Null()
		case "_meta":
			ok = hotMeta(s, &c.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return nil, false
		}
	}
	// Whoever keeps the id keeps the text that shares its memory, so long
	// texts do not share.
	const maxShared = 1024
	if id.Len() == 0 || text.Len() > maxShared {
		box.block.Text, c.MessageID = text.String(), MessageID(id.String())
	} else {
		var both strings.Builder
		both.Grow(text.Len() + id.Len())
		text.AppendTo(&both)
		box.block.Text = both.String()
		id.AppendTo(&both)
		c.MessageID = MessageID(both.String()[len(box.block.Text):])
	}
	return c, c.Content != nil
}

// hotBlock reads any content block. A text block goes into spare, all but the
// text itself, which is left to the caller to decode.
func hotBlock(s *jsonscan.Scanner, spare *TextContent) (ContentBlock, jsonscan.Text, bool) {
	start := *s
	if text, ok := hotText(s, spare); ok {
		return spare, text, true
	}
	*s = start
	block, ok := cold[ContentBlock](s)
	return block, jsonscan.Text{}, ok
}

func hotText(s *jsonscan.Scanner, t *TextContent) (text jsonscan.Text, _ bool) {
	if !s.Object() {
		return text, false
	}
	t.Meta = nil
	var hasType, hasText bool
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "type":
			ok, hasType = hotTag(s, "text"), true
		case "text":
			text, ok = s.Text()
			hasText = true
		case "annotations":
			ok = s.Null()
		case "_meta":
			ok = hotMeta(s, &t.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return text, false
		}
	}
	return text, hasType && hasText
}

// toolFields is what a tool call and its update have in common.
type toolFields struct {
	ToolCall
	hasTitle, hasName bool
}

func (t *toolFields) read(s *jsonscan.Scanner, kind UpdateKind) bool {
	hasID := false
	s.Object()
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "sessionUpdate":
			ok = hotTag(s, string(kind))
		case "toolCallId":
			ok, hasID = hotString(s, &t.ToolCallID), true
		case "title":
			t.hasTitle = hotString(s, &t.Title)
			ok = t.hasTitle || s.Null()
		case "name":
			t.hasName = hotString(s, &t.Name)
			ok = t.hasName || s.Null()
		case "kind":
			ok = hotEnum(s, &t.Kind, ToolRead, ToolEdit, ToolExecute, ToolSearch, ToolOther)
		case "status":
			ok = hotEnum(s, &t.Status, ToolPending, ToolInProgress, ToolCompleted, ToolFailed)
		case "content":
			t.Content, ok = hotToolContents(s)
		case "locations":
			t.Locations, ok = hotLocations(s)
		case "rawInput":
			t.RawInput = hotRaw(s)
		case "rawOutput":
			t.RawOutput = hotRaw(s)
		case "_meta":
			ok = hotMeta(s, &t.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return false
		}
	}
	return hasID
}

func (t *toolFields) call() *ToolCall { return new(t.ToolCall) }

func (t *toolFields) update() *ToolCallUpdate {
	u := &ToolCallUpdate{
		ToolCallID: t.ToolCallID, Kind: t.Kind, Status: t.Status, Content: t.Content,
		Locations: t.Locations, RawInput: t.RawInput, RawOutput: t.RawOutput, Meta: t.Meta,
	}
	if t.hasTitle {
		u.Title = new(t.Title)
	}
	if t.hasName {
		u.Name = new(t.Name)
	}
	return u
}

func hotToolContents(s *jsonscan.Scanner) ([]ToolCallContent, bool) {
	if !s.Array() {
		return nil, s.Null()
	}
	list := []ToolCallContent{}
	for s.Item() {
		var item ToolCallContent
		var ok bool
		switch string(firstTag(*s, "type")) {
		case "content":
			item, ok = hotContent(s)
		case "diff":
			item, ok = hotDiff(s)
		default:
			item, ok = cold[ToolCallContent](s)
		}
		if !ok {
			return nil, false
		}
		list = append(list, item)
	}
	return list, true
}

func hotContent(s *jsonscan.Scanner) (*Content, bool) {
	box := new(struct {
		content Content
		block   TextContent
	})
	c := &box.content
	s.Object()
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "type":
			ok = hotTag(s, "content")
		case "content":
			var text jsonscan.Text
			c.Content, text, ok = hotBlock(s, &box.block)
			box.block.Text = text.String()
		case "_meta":
			ok = hotMeta(s, &c.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return nil, false
		}
	}
	return c, c.Content != nil
}

func hotDiff(s *jsonscan.Scanner) (*Diff, bool) {
	box := new(struct {
		diff    Diff
		oldText string
	})
	d := &box.diff
	var hasPath, hasNew bool
	s.Object()
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "type":
			ok = hotTag(s, "diff")
		case "path":
			ok, hasPath = hotString(s, &d.Path), true
		case "oldText":
			if d.OldText = nil; !s.Null() {
				ok, d.OldText = hotString(s, &box.oldText), &box.oldText
			}
		case "newText":
			ok, hasNew = hotString(s, &d.NewText), true
		case "_meta":
			ok = hotMeta(s, &d.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return nil, false
		}
	}
	return d, hasPath && hasNew
}

func hotLocations(s *jsonscan.Scanner) ([]ToolCallLocation, bool) {
	if !s.Array() {
		return nil, s.Null()
	}
	list := []ToolCallLocation{}
	for s.Item() {
		var l ToolCallLocation
		if !s.Object() || !hotLocation(s, &l) {
			return nil, false
		}
		list = append(list, l)
	}
	return list, true
}

func hotLocation(s *jsonscan.Scanner, l *ToolCallLocation) (hasPath bool) {
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "path":
			ok, hasPath = hotString(s, &l.Path), true
		case "line":
			if l.Line = nil; !s.Null() {
				line, err := decodeInt(s, false)
				ok, l.Line = err == nil, &line
			}
		case "_meta":
			ok = hotMeta(s, &l.Meta)
		default:
			s.Skip()
		}
		if !ok {
			return false
		}
	}
	return hasPath
}

func hotTag(s *jsonscan.Scanner, want string) bool {
	text, ok := s.Text()
	return ok && string(text.Bytes()) == want
}

// hotString empties *dst if the next value is not a string.
func hotString[T ~string](s *jsonscan.Scanner, dst *T) bool {
	text, ok := s.Text()
	*dst = T(text.String())
	return ok
}

// hotEnum reads an optional string, with no allocation for a common one.
func hotEnum[T ~string](s *jsonscan.Scanner, dst *T, common ...T) bool {
	text, ok := s.Text()
	b := text.Bytes()
	for _, value := range common {
		if string(b) == string(value) {
			*dst = value
			return true
		}
	}
	*dst = T(b)
	return ok || s.Null()
}

func hotRaw(s *jsonscan.Scanner) json.RawMessage {
	if s.Null() {
		return nil
	}
	return copyRaw(s)
}

func hotMeta(s *jsonscan.Scanner, dst *json.RawMessage) bool {
	*dst = hotRaw(s)
	return *dst == nil || (*dst)[0] == '{'
}
