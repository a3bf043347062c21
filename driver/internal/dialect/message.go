package dialect

import (
	"errors"
	"hash/maphash"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// In v2 an update may replace all that a message held. Mostly it repeats the
// chunks, and then only what it adds is passed on.

// A message is what has been passed on of one, without the text itself.
type message struct {
	text   maphash.Hash
	length int
	others int // blocks that are not text
	idles  int // since it was last added to
}

// maxIdles is how many ends of turns a message is remembered for.
const maxIdles = 2

// lastMessage spares a run of chunks from looking their message up.
type lastMessage struct {
	session acp.SessionID
	id      acp.MessageID
	*message
}

func (s *v2Session) chunk(e envelope, c *acp.AgentMessageChunk) {
	last := &s.last
	if last.message == nil || last.idles > 0 || last.id != c.MessageID || last.session != e.SessionID {
		m, _ := s.messages.get(e.SessionID, string(c.MessageID))
		*last, m.idles = lastMessage{e.SessionID, c.MessageID, m}, 0
	}
	if block, ok := c.Content.(*acp.TextContent); ok {
		_, _ = last.text.WriteString(block.Text)
		last.length += len(block.Text)
	} else {
		last.others++
	}
	if !s.turn.working && (s.turn.awaiting || len(s.turn.held) > 0) && e.SessionID == s.sink.ID() { // it did not say that it is running
		_, isUsers := e.Update.(*acp.UserMessageChunk)
		s.turn.working = !isUsers
	}
	s.deliver(e.SessionNotification, e.size)
}

// startOf reports whether text starts with what has been passed on.
func (m *message) startOf(text string) bool {
	return m.length == 0 || len(text) >= m.length && maphash.String(m.text.Seed(), text[:m.length]) == m.text.Sum64()
}

// message turns a whole message into chunks of the given kind.
func (s *v2Session) message(e envelope, kind acp.UpdateKind, raw []byte) error {
	id, content := acp.MessageID(text(raw, "messageId")), at(raw, "content")
	var whole acp.SystemPrompt // a list of blocks, under the same key
	switch {
	case id == "":
		return errors.New("it has no messageId")
	case content == nil:
		return nil
	case !isNull(content):
		if err := acp.Unmarshal(builder(nil).add("mode", quote("")).add("content", content).done(), &whole); err != nil {
			return err
		}
	}
	var all strings.Builder
	others := 0
	for _, block := range whole.Content {
		if all.WriteString(acp.TextOf(block)); !isText(block) {
			others++
		}
	}
	var meta []byte
	if own := at(raw, "_meta"); isObject(own) {
		meta = own
	}
	e.size = e.size/max(1, len(whole.Content)) + 1
	send := func(block acp.ContentBlock) {
		c := &acp.AgentMessageChunk{Content: block, MessageID: id, Meta: meta}
		n := &acp.SessionNotification{SessionID: e.SessionID, Update: c, Meta: e.Meta}
		switch meta = nil; kind {
		case acp.KindAgentThoughtChunk:
			n.Update = (*acp.AgentThoughtChunk)(c)
		case acp.KindUserMessageChunk:
			n.Update = (*acp.UserMessageChunk)(c)
		}
		s.chunk(envelope{n, max(e.size, len(acp.TextOf(block)))}, c)
	}

	m, _ := s.messages.get(e.SessionID, string(id))
	if !m.startOf(all.String()) || others < m.others {
		if kind == acp.KindAgentMessageChunk && e.SessionID == s.sink.ID() {
			s.sink.Replaced(id)
		}
		*m, meta = message{}, merged(meta, ext.ReplacesMeta)
		send(&acp.TextContent{Text: all.String()})
	}
	skipText, skipOthers := m.length, m.others
	for _, block := range whole.Content {
		switch t, ok := block.(*acp.TextContent); {
		case !ok && skipOthers > 0:
			skipOthers--
		case !ok:
			send(block)
		case len(t.Text) <= skipText:
			skipText -= len(t.Text)
		default:
			t.Text, skipText = t.Text[skipText:], 0
			send(t)
		}
	}
	return nil
}

func isText(block acp.ContentBlock) bool {
	_, ok := block.(*acp.TextContent)
	return ok
}
