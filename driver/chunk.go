package driver

import (
	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// A chunk is a piece of a message of the user's, a reply or a thought.
type chunk struct {
	acp.AgentMessageChunk
	kind acp.UpdateKind
}

func chunkOf(update acp.Update) (_ chunk, ok bool) {
	switch u := update.(type) {
	case *acp.AgentMessageChunk:
		return chunk{*u, acp.KindAgentMessageChunk}, true
	case *acp.AgentThoughtChunk:
		return chunk{acp.AgentMessageChunk(*u), acp.KindAgentThoughtChunk}, true
	case *acp.UserMessageChunk:
		return chunk{acp.AgentMessageChunk(*u), acp.KindUserMessageChunk}, true
	}
	return chunk{}, false
}

// continues reports whether c is of the same message as an earlier chunk.
func (c chunk) continues(earlier chunk) bool {
	return c.kind == earlier.kind && (c.MessageID == "" || c.MessageID == earlier.MessageID) && !c.replaces()
}

// replaces reports whether c takes the place of all that its message held.
func (c chunk) replaces() bool { return ext.Replaces(c.Meta) }

// withText returns a copy of a chunk of text, with other text.
func (c chunk) withText(text string) acp.Update {
	block := *c.Content.(*acp.TextContent)
	block.Text, c.Content = text, &block
	switch c.kind {
	case acp.KindAgentThoughtChunk:
		return new(acp.AgentThoughtChunk(c.AgentMessageChunk))
	case acp.KindUserMessageChunk:
		return new(acp.UserMessageChunk(c.AgentMessageChunk))
	}
	return new(c.AgentMessageChunk)
}
