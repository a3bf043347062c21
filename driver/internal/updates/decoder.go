// Package updates decodes the session updates of ACP v1 for package rpc. They
// are nearly all that an agent sends, so each is parsed once, and of a run of
// text chunks only the texts are.
package updates

import "github.com/acpdrive/acpdrive/acp"

// A Decoder is the [rpc.UpdateDecoder] of one connection. It holds one update
// at a time.
type Decoder struct {
	deliver  func(n *acp.SessionNotification, size int)
	current  acp.SessionNotification
	template chunkTemplate
}

// NewDecoder returns a Decoder that gives each update to deliver, with its size
// on the wire. The notification is valid until deliver returns.
func NewDecoder(deliver func(n *acp.SessionNotification, size int)) *Decoder {
	return &Decoder{deliver: deliver}
}

// Method returns the method of an update.
func (*Decoder) Method() string { return acp.MethodSessionUpdate }

// Decode decodes the parameters at the start of data.
func (d *Decoder) Decode(data []byte) (rest []byte, err error) { return d.current.Decode(data) }

// Match decodes a line that differs from earlier chunks only in its text.
func (d *Decoder) Match(line []byte) bool { return d.template.match(line, &d.current) }

// Learn is given a line that did not match, and held the update alone.
func (d *Decoder) Learn(line []byte) { d.template.learn(line, &d.current) }

// Deliver passes the update on.
func (d *Decoder) Deliver(size int) { d.deliver(&d.current, size) }

// Reset drops the update. The session's id stays, to be used again.
func (d *Decoder) Reset() { d.current.Update, d.current.Meta = nil, nil }
