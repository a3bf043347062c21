package driver

import (
	"strings"

	"github.com/acpdrive/acpdrive/acp"
)

// messageOverhead is what a message takes beside its text: its offset, and its
// string in [Result.Messages]. It is bounded apart from the text.
const messageOverhead = 24

// A reply gathers a turn's text, and notes where each message starts. A reply
// of one chunk is not copied.
type reply struct {
	only   string
	text   strings.Builder
	starts []int // offsets of the messages after the first

	id                 acp.MessageID // the latest that a chunk had
	open               bool          // the next text continues a message
	nonText, truncated bool
}

// endMessage makes the next text start a new message.
func (r *reply) endMessage() { r.open = false }

// add keeps chunk if it fits in limit, and reports whether it starts a message.
func (r *reply) add(chunk *acp.AgentMessageChunk, limit int) (starts bool) {
	if chunk.MessageID != "" && chunk.MessageID != r.id {
		r.id, r.open = chunk.MessageID, false
	}
	block, ok := chunk.Content.(*acp.TextContent)
	if !ok || block.Text == "" {
		r.nonText = r.nonText || !ok
		return false
	}
	starts, r.open = !r.open, true
	switch size := len(r.only) + r.text.Len(); {
	case size == 0:
		r.only = block.Text
	case r.truncated || size+len(block.Text) > limit || len(r.starts)*messageOverhead > limit:
		r.truncated = true
	default:
		if starts {
			r.starts = append(r.starts, size)
		}
		r.text.Grow(len(r.only) + len(block.Text))
		r.text.WriteString(r.only)
		r.text.WriteString(block.Text)
		r.only = ""
	}
	return starts
}

// result returns the whole text, and its messages as slices of it.
func (r *reply) result() (text string, messages []string) {
	if text = r.only + r.text.String(); text == "" {
		return "", nil
	}
	messages = make([]string, 0, len(r.starts)+1)
	start := 0
	for _, next := range r.starts {
		messages, start = append(messages, text[start:next]), next
	}
	return text, append(messages, text[start:])
}
