package rpc

import (
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"sync"
)

// A Fault is a kind of output that could not be acted on as it stood.
type Fault int

// The faults that [Config.Fault] is told of.
const (
	Noise       Fault = iota // text that is no message
	Quotation                // text that quotes a message
	Malformed                // a message that is not valid JSON or JSON-RPC
	Repaired                 // a message that was acted on once it was made valid
	BadUpdate                // an update whose parameters could not be decoded
	StrayAnswer              // a response to no open call
)

// ErrProtocol is wrapped by the error of a call whose answer was lost, and of a
// connection that echoes.
var ErrProtocol = errors.New("protocol error")

// A MalformedError answers a request that could not be read.
type MalformedError struct {
	Code int // of JSON-RPC
	Why  string
}

func (e *MalformedError) Error() string { return e.Why }

const (
	codeParse          = -32700
	codeInvalidRequest = -32600
)

// startOfFrame matches a line with the rest of a frame that was cut in its first
// key, or that is spread over several lines.
var startOfFrame = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*[jsonrpc"]*: ?"2\.0"`) })

// skip is given text that is no message.
func (c *Conn) skip(text []byte, broken *brokenFrame) {
	c.tapInbound(text)
	if broken == nil && startOfFrame().Match(text[:min(len(text), 64)]) {
		broken = &brokenFrame{err: errors.New("it is spread over several lines")}
	}
	if broken == nil {
		c.cfg.Fault(Noise, "not a JSON-RPC message", text)
		return
	}
	c.cfg.Fault(Malformed, broken.err.Error(), text)
	head, cause := &broken.head, fmt.Errorf("a broken message: %w", broken.err)
	id := head.callID()
	switch {
	case string(head.method) == c.cfg.Updates.Method(): // nobody waits
	case head.isRequest() && broken.followed: // the peer may be starting it again
		c.refuseIfSilent(c.request(head))
	case head.isRequest():
		c.request(head).Reply(nil, &MalformedError{codeParse, broken.err.Error()})
	case head.method != nil:
		c.suspect(cause, requestLost, nil)
	case head.answers && head.id != nil:
		c.suspect(cause, answerLost, func(call *Call) bool { return call.id == id })
	default:
		c.suspect(cause, maybeLost, nil)
	}
}

// strayAnswer is given a response to no open call. It may be meant for one.
func (c *Conn) strayAnswer(m *message) {
	c.cfg.Fault(StrayAnswer, "no open request has its id", m.text)
	switch {
	case m.failure != nil && (m.id == nil || string(m.id) == "null"):
		c.suspect(fmt.Errorf("an error that names no request: %w", c.cfg.DecodeError(m.failure)), maybeLost, nil)
	case !c.calls.issued(m.callID()):
		c.suspect(errors.New("an answer with the wrong id"), maybeLost, func(call *Call) bool {
			return m.resultHas(c.cfg.ResultKey(call.method))
		})
	}
}

// isQuotation reports whether a message only repeats another, or another
// connection's, and is not to be acted on.
func (c *Conn) isQuotation(m *message) bool {
	if m.placement == alone || m.placement == afterOutput && !m.isRequest() {
		return c.in.repeats(m, false)
	}
	// A log may hold the traffic of the peer's other connections.
	ours := true
	call := c.calls.get(m.callID())
	switch {
	case m.placement == afterOutput:
	case m.isRequest():
		ours = c.cfg.Serves(string(m.method))
	case m.method == nil && call != nil:
		key := c.cfg.ResultKey(call.method)
		ours = key == "" || m.resultHas(key)
	}
	if ours && m.placement != quoted {
		return c.in.repeats(m, true)
	}
	// If it was a frame after all, one side waits for it.
	switch {
	case m.isRequest() && ours && c.in.requests.find(m.text) == nil:
		c.refuseIfSilent(c.request(m))
	case m.method == nil && call != nil && (ours || m.failure != nil && m.placement != quoted):
		c.suspect(errors.New("an answer inside a line of other text"), maybeLost, func(other *Call) bool { return other == call })
	}
	return true
}

// A lastMessage remembers the last message that was acted on. A peer that logs
// its frames writes each twice in a row, once with text beside it.
type lastMessage struct {
	text    []byte // in the reader's buffer, until digest is called
	sum     uint64
	inProse bool
}

var seed = maphash.MakeSeed()

// digest returns the message's hash and lets go of its text. Most messages are
// replaced before anyone needs it.
func (l *lastMessage) digest() uint64 {
	if l.text != nil {
		l.text, l.sum = nil, maphash.Bytes(seed, l.text)
	}
	return l.sum
}

// repeats reports whether text is the second of such a pair.
func (l *lastMessage) repeats(text []byte, inProse bool) bool {
	if inProse != l.inProse && maphash.Bytes(seed, text) == l.digest() {
		*l = lastMessage{}
		return true
	}
	*l = lastMessage{text: text, inProse: inProse}
	return false
}

// maxRecentRequests is how far a request's copy in a log may be from it.
const maxRecentRequests = 32

// recentRequests are the last that were acted on. A request's id makes its text
// unique, so its copies can be known wherever they come.
type recentRequests []lastMessage

func (r recentRequests) find(text []byte) *lastMessage {
	sum := maphash.Bytes(seed, text)
	if i := slices.IndexFunc(r, func(l lastMessage) bool { return l.sum == sum }); i >= 0 {
		return &r[i]
	}
	return nil
}

// repeats reports whether m is a copy of a message that was acted on, and
// otherwise remembers it. Two that each had a line of their own are no copies.
func (in *inbox) repeats(m *message, inProse bool) bool {
	if !m.isRequest() {
		return in.last.repeats(m.text, inProse)
	}
	in.last = lastMessage{}
	if old := in.requests.find(m.text); old != nil {
		copied := old.inProse || inProse
		old.inProse = old.inProse && inProse
		return copied
	}
	in.requests = slices.Delete(in.requests, 0, max(0, len(in.requests)+1-maxRecentRequests))
	in.requests = append(in.requests, lastMessage{sum: maphash.Bytes(seed, m.text), inProse: inProse})
	return false
}

// isEcho reports whether a request is one of our own.
func (c *Conn) isEcho(m *message) bool {
	call := c.calls.get(m.callID())
	return call != nil && call.method == string(m.method) && !c.cfg.Serves(call.method)
}

var errEcho = fmt.Errorf("%w: our own request came back as the agent's output, as when a pseudo-terminal echoes it: "+
	"run the agent without one (no -t for ssh or docker)", ErrProtocol)
