package driver

import (
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

// A turn has one timer, which is not touched for each update: when it fires,
// it looks at what has happened since and is wound again.

// touch notes a sign of life. It is called with mu held.
func (s *Session) touch() {
	if s.cfg.IdleTimeout > 0 || s.cfg.ToolTimeout > 0 || s.cfg.Settle > 0 {
		s.heard = time.Now()
	}
}

// wind sets the timer for the next moment at which something could be due, or
// acts on what is due already.
func (t *Turn) wind(now time.Time) {
	next, ticking := time.Duration(0), false
	due := func(since time.Time, limit time.Duration) bool {
		left := limit - now.Sub(since)
		if left > 0 && (!ticking || left < next) {
			next, ticking = left, true
		}
		return limit > 0 && left <= 0
	}
	s := t.session
	switch grace := max(s.agent.opts.CancelGrace, 1); {
	case !t.cancelled.IsZero():
		if due(t.cancelled, grace) {
			t.finish(fmt.Errorf("%w within %v", ErrUnresponsive, grace))
		}
	case due(t.began, s.cfg.Timeout):
		t.cancelLocked(&TimeoutError{TimeoutTurn, s.cfg.Timeout})
		return
	case t.phase == settling:
		if due(s.heard, s.cfg.Settle) {
			t.finish(nil)
		}
	case s.cfg.IdleTimeout > 0 || s.cfg.ToolTimeout > 0:
		if since, limit := t.silence(); due(since, limit.After) {
			t.cancelLocked(&limit)
			return
		}
		// The next update could put either limit in force.
		due(now, s.cfg.IdleTimeout)
		due(now, s.cfg.ToolTimeout)
	}
	switch {
	case !ticking || t.phase == finished:
	case t.timer == nil:
		t.timer = time.AfterFunc(next, t.tick)
	default:
		t.timer.Reset(next)
	}
}

func (t *Turn) tick() {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	if t.phase != finished {
		t.wind(time.Now())
	}
}

// silence returns since when the agent has been silent, and the limit in force.
// There is none while it waits for us, unless that is for a hosted command,
// which ToolTimeout bounds like any other tool.
func (t *Turn) silence() (since time.Time, limit TimeoutError) {
	s := t.session
	owed, since := s.agent.asked.since(t.began)
	if s.heard.After(since) {
		since = s.heard
	}
	inTool := s.tools.open > 0
	for r, d := range s.owed {
		switch {
		case d.turn != t || r.Answered():
		case r.Method == acp.MethodTerminalWaitForExit && s.cfg.ToolTimeout > 0:
			inTool = true
		default:
			owed = true
		}
	}
	switch {
	case owed || t.phase != running:
		return since, TimeoutError{}
	case inTool && s.cfg.ToolTimeout != 0:
		return since, TimeoutError{TimeoutTool, s.cfg.ToolTimeout}
	}
	return since, TimeoutError{TimeoutIdle, s.cfg.IdleTimeout}
}
