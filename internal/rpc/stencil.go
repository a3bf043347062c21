package rpc

import (
	"bytes"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

const (
	// maxStencil bounds the line that a stencil is cut from, and so what an
	// idle connection keeps of it.
	maxStencil = 1 << 10
	// recutAfter is how many chunks must miss a stencil before it is cut anew,
	// which keeps that cheap where no two chunks are alike.
	recutAfter = 8
)

// A stencil is the line of a text chunk with its text cut out. The chunks of
// one reply differ in nothing else, so a line that has the same bytes around
// any JSON string needs no more parsing than that string does.
type stencil struct {
	before, after []byte
	session       acp.SessionID
	message       acp.MessageID
	thought       bool
	misses        int
}

// match decodes line into n if it fits the stencil.
func (st *stencil) match(line []byte, n *acp.SessionNotification) bool {
	if st.before == nil || !bytes.HasPrefix(line, st.before) {
		return false
	}
	s := jsonscan.New(line[len(st.before):])
	text, ok := s.Text()
	if !ok || !bytes.Equal(s.Rest(), st.after) {
		return false
	}
	box := new(struct {
		chunk acp.AgentMessageChunk
		block acp.TextContent
	})
	box.chunk.Content, box.chunk.MessageID, box.block.Text = &box.block, st.message, text.String()
	*n = acp.SessionNotification{SessionID: st.session, Update: &box.chunk}
	if st.thought {
		n.Update = (*acp.AgentThoughtChunk)(&box.chunk)
	}
	st.misses = 0
	return true
}

// missed is told of a line that did not match, and was one notification and
// nothing else, which decoded to n.
func (st *stencil) missed(line []byte, n *acp.SessionNotification) {
	chunk, _ := n.Update.(*acp.AgentMessageChunk)
	thought, isThought := n.Update.(*acp.AgentThoughtChunk)
	if isThought {
		chunk = (*acp.AgentMessageChunk)(thought)
	}
	if chunk == nil || len(line) > maxStencil {
		return
	}
	// Consumers may change what they are given, so chunks can share only strings.
	block, ok := chunk.Content.(*acp.TextContent)
	if !ok || n.Meta != nil || chunk.Meta != nil || block.Meta != nil || block.Annotations != nil {
		return
	}
	if st.misses++; st.misses < recutAfter {
		return
	}
	start, end := locate(line, "params", "update", "content", "text")
	line = bytes.Clone(line)
	*st = stencil{before: line[:start], after: line[end:], session: n.SessionID, message: chunk.MessageID, thought: isThought}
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
