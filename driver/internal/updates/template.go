package updates

import (
	"bytes"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

const (
	// maxTemplate bounds the line that a template is made from, and so what an
	// idle connection keeps of it.
	maxTemplate = 1 << 10
	// missesToRelearn is how many chunks must miss a template before a new one
	// is made. It keeps the cost low where no two chunks are alike.
	missesToRelearn = 8
)

// A chunkTemplate is the line of a text chunk without its text. The chunks of
// one reply differ in nothing else. If a line has the same bytes around a JSON
// string, only that string needs parsing.
type chunkTemplate struct {
	before, after []byte
	session       acp.SessionID
	message       acp.MessageID
	thought       bool
	misses        int
}

// match decodes line into n if it fits the template.
func (t *chunkTemplate) match(line []byte, n *acp.SessionNotification) bool {
	if t.before == nil || !bytes.HasPrefix(line, t.before) {
		return false
	}
	s := jsonscan.New(line[len(t.before):])
	text, ok := s.Text()
	if !ok || !bytes.Equal(s.Rest(), t.after) {
		return false
	}
	box := new(struct {
		chunk acp.AgentMessageChunk
		block acp.TextContent
	})
	box.chunk.Content, box.chunk.MessageID, box.block.Text = &box.block, t.message, text.String()
	*n = acp.SessionNotification{SessionID: t.session, Update: &box.chunk}
	if t.thought {
		n.Update = (*acp.AgentThoughtChunk)(&box.chunk)
	}
	t.misses = 0
	return true
}

// learn is given a line that did not match. The line held one notification and
// nothing else, and decoded to n.
func (t *chunkTemplate) learn(line []byte, n *acp.SessionNotification) {
	chunk, _ := n.Update.(*acp.AgentMessageChunk)
	thought, isThought := n.Update.(*acp.AgentThoughtChunk)
	if isThought {
		chunk = (*acp.AgentMessageChunk)(thought)
	}
	if chunk == nil || len(line) > maxTemplate {
		return
	}
	// Consumers may change what they are given, so chunks can share only strings.
	block, ok := chunk.Content.(*acp.TextContent)
	if !ok || n.Meta != nil || chunk.Meta != nil || block.Meta != nil || block.Annotations != nil {
		return
	}
	if t.misses++; t.misses < missesToRelearn {
		return
	}
	start, end := locate(line, "params", "update", "content", "text")
	line = bytes.Clone(line)
	*t = chunkTemplate{before: line[:start], after: line[end:], session: n.SessionID, message: chunk.MessageID, thought: isThought}
}

// locate returns the bounds of the value at a path that data is known to have.
// Of a repeated key the last counts, as it does in decoding.
func locate(data []byte, path ...string) (start, end int) {
	for _, name := range path {
		s := jsonscan.New(data[start:])
		s.Object()
		for key, ok := s.Key(); ok; key, ok = s.Key() {
			if value := s.Raw(); string(key) == name {
				end = len(data) - len(s.Rest())
				start = end - len(value)
			}
		}
	}
	return start, end
}
