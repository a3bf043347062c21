package driver

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// messageOverhead is what a message takes beside its text: its start, and its
// string in [Result.Messages]. It is bounded apart from the text.
const messageOverhead = 32

// A reply gathers a turn's text, and notes where each message starts. A reply
// of one chunk is not copied.
type reply struct {
	only   string
	text   strings.Builder
	first  uint64         // the hash of the first message's id
	starts []messageStart // of the messages after the first

	id                 acp.MessageID // the latest that a chunk had
	hash               uint64        // of the id of the last message
	open               bool          // the next text continues a message
	nonText, truncated bool
}

type messageStart struct {
	offset int
	id     uint64 // its hash
}

var idSeed = maphash.MakeSeed()

func hashOf(id acp.MessageID) uint64 { return maphash.String(idSeed, string(id)) }

// endMessage makes the next text start a new message.
func (r *reply) endMessage() { r.open = false }

// add keeps chunk if it fits in limit, and reports whether it starts a message.
func (r *reply) add(chunk *acp.AgentMessageChunk, limit int) (starts bool) {
	if ext.Replaces(chunk.Meta) && r.replace(chunk.MessageID, acp.TextOf(chunk.Content), limit) {
		return acp.TextOf(chunk.Content) != ""
	}
	if chunk.MessageID != "" && chunk.MessageID != r.id {
		r.id, r.open = chunk.MessageID, false
	}
	block, ok := chunk.Content.(*acp.TextContent)
	if !ok || block.Text == "" {
		r.nonText = r.nonText || !ok
		return false
	}
	starts, r.open = !r.open, true
	if starts {
		r.hash = hashOf(r.id)
	}
	r.write(block.Text, starts, limit)
	return starts
}

func (r *reply) write(text string, starts bool, limit int) {
	switch size := len(r.only) + r.text.Len(); {
	case size == 0:
		r.only, r.first = text, r.hash
	case r.truncated || size+len(text) > limit || len(r.starts)*messageOverhead > limit:
		r.truncated = true
	default:
		if starts {
			r.starts = append(r.starts, messageStart{size, r.hash})
		}
		r.text.Grow(len(r.only) + len(text))
		r.text.WriteString(r.only)
		r.text.WriteString(text)
		r.only = ""
	}
}

// replace puts text in the place of all the parts of a message. It reports false
// if the reply has none.
func (r *reply) replace(id acp.MessageID, text string, limit int) bool {
	hash, ids := hashOf(id), []uint64{r.first}
	for _, start := range r.starts {
		ids = append(ids, start.id)
	}
	_, messages := r.result()
	place := slices.Index(ids[:len(messages)], hash)
	if place < 0 {
		return false
	}
	truncated := r.truncated
	r.only, r.text, r.starts, r.truncated, r.hash, messages[place] = "", strings.Builder{}, nil, false, 0, text
	for i, message := range messages {
		if message != "" && (i == place || ids[i] != hash) {
			r.hash = ids[i]
			r.write(message, true, limit)
		}
	}
	r.truncated, r.open = r.truncated || truncated, r.open && r.hash == hashOf(r.id)
	return true
}

// result returns the whole text, and its messages as slices of it.
func (r *reply) result() (text string, messages []string) {
	if text = r.only + r.text.String(); text == "" {
		return "", nil
	}
	messages = make([]string, 0, len(r.starts)+1)
	start := 0
	for _, next := range r.starts {
		messages, start = append(messages, text[start:next.offset]), next.offset
	}
	return text, append(messages, text[start:])
}
