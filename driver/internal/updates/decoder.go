// Package updates decodes session updates for package rpc. They
// are nearly all that an agent sends, so each is parsed once, and of a run of
// text chunks only the texts are.
package updates

import (
	"bytes"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
)

// A Decoder is the [rpc.UpdateDecoder] of one connection. It holds one update
// at a time.
type Decoder struct {
	// RawKinds are left undecoded, as an
	// [*acp.UnknownUpdate]. Only the reader may set it once reading has begun.
	RawKinds []acp.UpdateKind

	deliver  func(n *acp.SessionNotification, size int)
	current  acp.SessionNotification
	template chunkTemplate
}

// NewDecoder returns a Decoder that gives each update to deliver, with its size:
// that on the wire or that in memory, whichever is larger. The notification is
// valid until deliver returns. See [Joiner] for what its text still needs.
func NewDecoder(deliver func(n *acp.SessionNotification, size int)) *Decoder {
	return &Decoder{deliver: deliver}
}

// Method returns the method of an update.
func (*Decoder) Method() string { return acp.MethodSessionUpdate }

// Decode decodes the parameters at the start of data.
func (d *Decoder) Decode(data []byte) (rest []byte, err error) {
	rest, err = d.current.Decode(data)
	markHalves(d.current.Update, data, "update")
	if err == nil && d.RawKinds != nil && slices.Contains(d.RawKinds, d.current.Update.UpdateKind()) {
		if _, undecoded := d.current.Update.(*acp.UnknownUpdate); !undecoded {
			start, end := locate(data, "update")
			d.current.Update = &acp.UnknownUpdate{Kind: d.current.Update.UpdateKind(), Raw: bytes.Clone(data[start:end])}
		}
	}
	return rest, err
}

// Match decodes a line that differs from earlier chunks only in its text.
func (d *Decoder) Match(line []byte) bool {
	// Only Decode limits what a large text may grow to.
	if len(line) > maxMatch || !d.template.match(line, &d.current) {
		return false
	}
	markHalves(d.current.Update, line, "params", "update")
	return true
}

const maxMatch = 64 << 10

// Learn is given a line that did not match, and held the update alone.
func (d *Decoder) Learn(line []byte) { d.template.learn(line, &d.current) }

// Deliver passes the update on.
func (d *Decoder) Deliver(size int) { d.deliver(&d.current, max(size, memory(&d.current))) }

// memory returns the bytes that n holds. A chunk of plain text, for which
// reflection would be too slow, is little more than its strings.
func memory(n *acp.SessionNotification) int {
	if chunk, block := textChunk(n.Update); block != nil && block.Annotations == nil {
		return len(block.Text) + len(block.Meta) + len(chunk.MessageID) + len(chunk.Meta) + len(n.Meta)
	}
	return memsize.Of(n)
}

// Reset drops the update. The session's id stays, to be used again.
func (d *Decoder) Reset() { d.current.Update, d.current.Meta = nil, nil }
