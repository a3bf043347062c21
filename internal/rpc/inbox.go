package rpc

import (
	"fmt"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// An inbox is the reader's own state.
type inbox struct {
	line    splitter
	message message // the one being handled
	length  int     // of the line
}

// nextResponse handles messages until one answers a call, and returns its id.
// After a failure it reads on, so that the peer is never stuck in a write.
func (c *Conn) nextResponse() (uint64, error) {
	in, updates, stream, skip := &c.in, c.cfg.Updates, c.cfg.Stream, c.skipNoise
	for {
		found, err := in.line.next(&in.message, updates, skip)
		if err != nil {
			c.Fail(fmt.Errorf("read a message: %w", err))
		}
		if found {
			if id, ok := c.handle(&in.message); ok {
				return id, nil
			}
			continue
		}
		// Hold on to nothing of the last line while waiting.
		in.message = message{}
		updates.Reset()
		if stream == nil || !stream.Buffered() {
			c.cfg.Pause()
		}
		line, err := c.transport.ReadMessage()
		if err == nil && updates.Match(line) {
			c.tapInbound(line)
			updates.Deliver(len(line))
			continue
		}
		if in.line, in.length = (splitter{rest: line}), len(line); err == nil {
			continue
		}
		if c.Err() == nil {
			c.Fail(c.cfg.Explain(err))
		}
		if stream == nil || !stream.Recoverable(err) {
			close(c.drained)
			return 0, err
		}
	}
}

func (c *Conn) skipNoise(text []byte) {
	c.tapInbound(text)
	c.cfg.Skipped("not a JSON-RPC message", text)
}

// handle returns true for a response, which it leaves to jsonrpc2.
func (c *Conn) handle(m *message) (uint64, bool) {
	c.tapInbound(m.text)
	if string(m.method) == c.cfg.Updates.Method() {
		if c.handleUpdate(m); m.id != nil {
			c.request(m).Acknowledge()
		}
		return 0, false
	}
	c.cfg.Pause()
	switch {
	case m.method == nil:
		id, ok := m.callID()
		if !ok {
			c.cfg.Skipped("an answer to no call", m.text)
		}
		return id, ok
	case m.id == nil:
		c.cfg.Notification(string(m.method), m.params)
	case c.Err() == nil:
		c.cfg.Request(c.request(m), m.params)
	}
	return 0, false
}

func (c *Conn) request(m *message) *Request {
	return &Request{Method: string(m.method), conn: c, id: string(jsonscan.ValidUTF8(m.id)), size: len(m.text)}
}

func (c *Conn) handleUpdate(m *message) {
	if !m.decoded {
		if _, err := c.cfg.Updates.Decode(m.params); err != nil {
			c.cfg.Skipped("not an update: "+err.Error(), m.text)
			return
		}
	}
	if len(m.text) == c.in.length && m.id == nil {
		c.cfg.Updates.Learn(m.text)
	}
	c.cfg.Updates.Deliver(len(m.text))
}
