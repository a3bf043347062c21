package acp

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// This file decodes text chunks by hand, because they are nearly all of a
// stream. It knows only their well-formed shape. A function here reports false
// if it meets anything else, and the codec then reads the value again. Only the
// codec decides what is forgiven, and only it returns errors.

func hotNotification(d *decoder, n *SessionNotification) bool {
	if !d.Object() {
		return false
	}
	n.Update, n.Meta = nil, nil
	hasID := false
	for key, ok := d.Key(); ok; key, ok = d.Key() {
		switch string(key) {
		case "sessionId":
			var id jsonscan.Text
			if id, ok = d.Text(); id.Len() > maxShortText {
				return false
			}
			if b := id.Bytes(); string(b) != string(n.SessionID) {
				n.SessionID = SessionID(b)
			}
			hasID = true
		case "update":
			ok = hotUpdate(d, &n.Update)
		case "_meta":
			ok = hotMeta(d, &n.Meta)
		default:
			d.Skip()
		}
		if !ok {
			return false
		}
	}
	return hasID && n.Update != nil && d.Err() == nil
}

// hotUpdate reads any update. It passes all but text chunks to the codec.
func hotUpdate(d *decoder, u *Update) bool {
	start := *d
	switch UpdateKind(firstTag(d.Scanner, updateUnion.key)) {
	case KindAgentMessageChunk:
		if c := hotChunk(d, KindAgentMessageChunk); c != nil {
			*u = c
			return true
		}
	case KindAgentThoughtChunk:
		if c := hotChunk(d, KindAgentThoughtChunk); c != nil {
			*u = (*AgentThoughtChunk)(c)
			return true
		}
	case KindUserMessageChunk:
		if c := hotChunk(d, KindUserMessageChunk); c != nil {
			*u = (*UserMessageChunk)(c)
			return true
		}
	}
	*d = start
	return updateUnion.decode(d, reflect.ValueOf(u).Elem()) == nil
}

// maxShortText is the longest text that shares its memory with its message id.
// A caller that keeps the id keeps that text alive too.
const maxShortText = 1024

// hotChunk reads any of the three chunks, which differ only in name, or returns
// nil. It allocates twice: once for the structs and once for the strings.
func hotChunk(d *decoder, kind UpdateKind) *AgentMessageChunk {
	var (
		box = new(struct {
			chunk AgentMessageChunk
			block TextContent
		})
		c        = &box.chunk
		text, id jsonscan.Text
	)
	d.Object()
	for key, ok := d.Key(); ok; key, ok = d.Key() {
		switch string(key) {
		case "sessionUpdate":
			tag, _ := d.Text()
			ok = tag.Is(string(kind))
		case "content":
			c.Content = &box.block
			text, ok = hotText(d, &box.block)
		case "messageId":
			id, ok = d.Text()
			ok = ok || d.Null()
		case "_meta":
			ok = hotMeta(d, &c.Meta)
		default:
			d.Skip()
		}
		if !ok {
			return nil
		}
	}
	if c.Content == nil || d.spend(text.MaxLen()+id.MaxLen()) != nil {
		return nil
	}
	if id.Len() == 0 || text.Len() > maxShortText {
		box.block.Text, c.MessageID = text.String(), MessageID(id.String())
		return c
	}
	var both strings.Builder
	both.Grow(text.Len() + id.Len())
	text.AppendTo(&both)
	box.block.Text = both.String()
	id.AppendTo(&both)
	c.MessageID = MessageID(both.String()[len(box.block.Text):])
	return c
}

// hotText reads a text block into t, except for the text, which it returns.
func hotText(d *decoder, t *TextContent) (text jsonscan.Text, _ bool) {
	if !d.Object() {
		return text, false
	}
	t.Meta = nil
	var hasType, hasText bool
	for key, ok := d.Key(); ok; key, ok = d.Key() {
		switch string(key) {
		case "type":
			tag, _ := d.Text()
			ok, hasType = tag.Is("text"), true
		case "text":
			text, ok = d.Text()
			hasText = true
		case "annotations":
			ok = d.Null()
		case "_meta":
			ok = hotMeta(d, &t.Meta)
		default:
			d.Skip()
		}
		if !ok {
			return text, false
		}
	}
	return text, hasType && hasText
}

func hotMeta(d *decoder, dst *json.RawMessage) bool {
	if *dst = nil; d.Peek() != '{' {
		return d.Null()
	}
	raw, err := d.raw()
	*dst = raw
	return err == nil
}
