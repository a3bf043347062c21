package rpc

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Output that could not be acted on may have been the answer to a call, or a
// request that the peer now waits on. Both sides would then wait for ever. This
// file ends such waits, once the peer has been silent for [Config.Grace].

// A loss is a reason to think that a call will never be answered.
type loss struct {
	cause  error
	weight weight
}

type weight int

const (
	// maybeLost is for output that names no call. [Call.Progress] disproves it.
	maybeLost weight = iota
	// requestLost is for a request of the peer's whose id could not be read.
	requestLost
	// answerLost is for an answer to this very call.
	answerLost
)

// maxLostRequests bounds the requests that wait for a refusal.
const maxLostRequests = 64

// A stallTimer runs while something may have been lost.
type stallTimer struct {
	running atomic.Bool

	mu       sync.Mutex
	timer    *time.Timer
	requests []*Request // were not acted on, and have not come again
}

// Progress says that the peer has shown that it is working on the call.
func (call *Call) Progress() {
	if l := call.loss.Load(); l != nil && l.weight == maybeLost {
		call.loss.CompareAndSwap(l, nil)
	}
}

// suspect notes the loss on each open call that concerns accepts. Nil accepts all.
func (c *Conn) suspect(cause error, w weight, concerns func(*Call) bool) {
	for _, call := range c.calls.all() {
		if old := call.loss.Load(); (concerns == nil || concerns(call)) && (old == nil || old.weight < w) {
			call.loss.Store(&loss{cause, w})
			c.startStallTimer()
		}
	}
}

// refuseIfSilent answers the request with an error, unless it comes again.
func (c *Conn) refuseIfSilent(r *Request) {
	s := &c.stall
	s.mu.Lock()
	if len(s.requests) < maxLostRequests && len(r.id)+len(r.Method) <= maxCharge {
		s.requests = append(s.requests, r)
	}
	s.mu.Unlock()
	c.startStallTimer()
}

// cameAgain is told of each request that is acted on.
func (c *Conn) cameAgain(id string) {
	if s := &c.stall; s.running.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = slices.DeleteFunc(s.requests, func(r *Request) bool { return r.id == id })
	}
}

func (c *Conn) startStallTimer() {
	s := &c.stall
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		s.timer = time.AfterFunc(c.cfg.Grace, c.stalled)
	}
	s.timer.Reset(c.cfg.Grace)
	s.running.Store(true)
}

// active starts the silence anew: a message came, or we answered one.
func (c *Conn) active() {
	if c.stall.running.Load() {
		c.startStallTimer()
	}
}

// stalled runs after a silence. A peer that waits for an answer of ours has a
// reason to be silent.
func (c *Conn) stalled() {
	if c.Err() != nil {
		return
	}
	s, waitsForUs := &c.stall, c.cfg.Owed()
	var requests []*Request
	s.mu.Lock()
	if s.running.Store(false); !waitsForUs {
		requests, s.requests = s.requests, nil
	}
	s.mu.Unlock()
	for _, r := range requests {
		r.Reply(nil, &MalformedError{codeParse, "the request was not on a line of its own"})
	}
	for _, call := range c.calls.all() {
		l := call.loss.Load()
		if l == nil || (waitsForUs || len(requests) > 0) && l.weight != answerLost || !call.settled.CompareAndSwap(false, true) {
			continue
		}
		c.cancelCall(call)
		call.onReply(nil, fmt.Errorf("%w: the agent was silent for %v after %w", ErrProtocol, c.cfg.Grace, l.cause))
	}
	if waitsForUs || len(requests) > 0 {
		c.startStallTimer()
	}
}
