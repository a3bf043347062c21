package rpc

import (
	"fmt"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// An inbox is the reader's own state.
type inbox struct {
	line     splitter
	message  message // the one being handled
	text     []byte  // of the line
	last     lastMessage
	requests recentRequests
}

// nextResponse handles messages until the inbox holds a response.
// After a failure it reads on, so that the peer is never stuck in a write.
func (c *Conn) nextResponse() error {
	in, updates, stream, skip := &c.in, c.cfg.Updates, c.cfg.Stream, c.skip
	for {
		found, err := in.line.next(&in.message, updates, skip)
		if err != nil {
			c.Fail(fmt.Errorf("read a message: %w", err))
		}
		if found {
			if c.handle(&in.message) {
				return nil
			}
			continue
		}
		// Hold on to nothing of the last line while waiting.
		in.message, in.text = message{}, nil
		updates.Reset()
		if stream == nil || !stream.Buffered() {
			in.last.digest() // the read may overwrite its text
			c.cfg.Pause()
		}
		line, err := c.transport.ReadMessage()
		if err == nil && updates.Match(line) {
			c.tapInbound(line)
			if c.active(); !in.last.repeats(line, false) {
				updates.Deliver(len(line))
			}
			continue
		}
		if in.line, in.text = (splitter{rest: line}), line; err == nil {
			continue
		}
		if c.Err() == nil {
			c.Fail(c.cfg.Explain(err))
		}
		if stream == nil || !stream.Recoverable(err) {
			close(c.drained)
			return err
		}
	}
}

// handle returns true for a response, which it leaves to jsonrpc2.
func (c *Conn) handle(m *message) bool {
	if c.isQuotation(m) {
		if m.placement == quoted { // the whole line is text, to the tap too
			c.tapInbound(c.in.text)
			c.in.line.rest = nil
		}
		c.cfg.Fault(Quotation, "it only quotes one", c.in.text)
		return false
	}
	c.tapInbound(m.text)
	c.active()
	if m.repaired {
		c.cfg.Fault(Repaired, "NaN and Infinity are not JSON", m.text)
	}
	if string(m.method) == c.cfg.Updates.Method() {
		if c.handleUpdate(m); m.id != nil {
			c.request(m).Acknowledge()
		}
		return false
	}
	c.cfg.Pause()
	switch {
	case m.isRequest():
		c.handleRequest(m)
	case m.method != nil:
		c.cfg.Notification(string(m.method), m.params)
	case m.answers || m.id != nil:
		return true
	default:
		c.cfg.Fault(Malformed, noMethod, m.text)
	}
	return false
}

const noMethod = "its method is missing or is not a string"

func (c *Conn) handleRequest(m *message) {
	r := c.request(m)
	switch c.cameAgain(r.id); {
	case c.Err() != nil:
	case m.method == nil:
		c.cfg.Fault(Malformed, noMethod, m.text)
		r.Reply(nil, &MalformedError{codeInvalidRequest, noMethod})
	case c.isEcho(m):
		c.Fail(errEcho)
	default:
		c.cfg.Request(r, m.params)
	}
}

func (c *Conn) request(m *message) *Request {
	return &Request{Method: string(m.method), conn: c, id: string(jsonscan.ValidUTF8(m.id)), size: len(m.text)}
}

func (c *Conn) handleUpdate(m *message) {
	if !m.decoded {
		if _, err := c.cfg.Updates.Decode(m.params); err != nil {
			c.cfg.Fault(BadUpdate, err.Error(), m.text)
			return
		}
	}
	if len(m.text) == len(c.in.text) && m.id == nil {
		c.cfg.Updates.Learn(m.text)
	}
	c.cfg.Updates.Deliver(len(m.text))
}
