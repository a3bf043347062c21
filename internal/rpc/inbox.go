package rpc

import (
	"errors"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// An inbox is the reader's own state.
type inbox struct {
	line    splitter
	message message // the one being handled
	update  acp.SessionNotification
	stencil stencil
	length  int // of the line
}

// nextResponse handles messages until one answers a call, and returns its id.
// After a failure it reads on, so that the peer is never stuck in a write.
func (c *Conn) nextResponse() (uint64, error) {
	in, skip := &c.in, c.skipNoise
	for {
		found, err := in.line.next(&in.message, &in.update, skip)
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
		in.message, in.update.Update, in.update.Meta = message{}, nil, nil
		if c.stream == nil || !c.stream.Buffered() {
			c.cfg.Pause()
		}
		line, err := c.transport.ReadMessage()
		if err == nil && in.stencil.match(line, &in.update) {
			c.tapInbound(line)
			c.cfg.Update(&in.update, len(line))
			continue
		}
		if in.line, in.length = (splitter{rest: line}), len(line); err == nil {
			continue
		}
		if c.Err() == nil {
			c.Fail(c.cfg.Explain(err))
		}
		if c.stream == nil || !errors.Is(err, stdio.ErrMessageTooLarge) {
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
	if string(m.method) != acp.MethodSessionUpdate {
		c.cfg.Pause()
	}
	if m.method == nil {
		id, ok := m.callID()
		if !ok {
			c.cfg.Skipped("an answer to no call", m.text)
		}
		return id, ok
	}
	switch string(m.method) {
	case acp.MethodSessionUpdate:
		c.handleUpdate(m)
	case acp.MethodCancelRequest:
		var n acp.CancelRequestNotification
		if acp.Unmarshal(m.params, &n) == nil {
			c.serving.cancel(string(n.RequestID))
		}
	case acp.MethodElicitationComplete:
		c.cfg.Notification(acp.MethodElicitationComplete, m.params)
	default:
		if m.id == nil {
			c.cfg.Notification(string(m.method), m.params)
		} else if c.Err() == nil {
			c.cfg.Request(c.request(m), m.params)
		}
		return 0, false
	}
	if m.hasID() { // a notification sent as a request still wants an answer
		c.request(m).Reply(struct{}{}, nil)
	}
	return 0, false
}

func (c *Conn) request(m *message) *Request {
	return &Request{Method: string(m.method), conn: c, id: string(jsonscan.ValidUTF8(m.id)), size: len(m.text)}
}

func (c *Conn) handleUpdate(m *message) {
	if !m.decoded {
		if _, err := c.in.update.Decode(m.params); err != nil {
			c.cfg.Skipped("not an update: "+err.Error(), m.text)
			return
		}
	}
	if len(m.text) == c.in.length && m.id == nil {
		c.in.stencil.missed(m.text, &c.in.update)
	}
	c.cfg.Update(&c.in.update, len(m.text))
}
