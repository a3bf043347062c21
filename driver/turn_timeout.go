package driver

import (
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/clock"
)

// A turn has one timer. Updates do not reset it: when it fires, it looks at what
// has happened meanwhile and is set again.

// touch notes a sign of life. It is called with mu held.
func (s *Session) touch() {
	if s.cfg.IdleTimeout > 0 || s.cfg.ToolTimeout > 0 || s.cfg.Settle > 0 {
		s.heard = time.Now()
	}
}

// checkTimeouts acts on a timeout that has run out, or sets the timer for the
// next moment at which one could.
func (t *Turn) checkTimeouts(now time.Time) {
	cfg := &t.session.cfg
	limits := clock.Limits{
		Turn: t.timeLimit(), Idle: cfg.IdleTimeout, Tool: cfg.ToolTimeout, Settle: cfg.Settle,
		Grace: max(t.session.agent.opts.CancelGrace, 1),
	}
	switch expired, next := limits.Check(t.activity(), now); {
	case expired == clock.Grace && t.prompted && t.earlyIdle.afterCancel && t.earlyIdle.doubt != nil:
		t.conclude(nil) // it did stop, before it answered the prompt
	case expired == clock.Grace:
		t.finish(fmt.Errorf("%w within %v", ErrUnresponsive, limits.Grace))
	case expired == clock.Settle:
		t.finish(nil)
	case expired == clock.Turn:
		t.cancelLocked(&TimeoutError{TimeoutTurn, cfg.Timeout})
	case expired == clock.Idle:
		t.cancelLocked(&TimeoutError{TimeoutIdle, limits.Idle})
	case expired == clock.Tool:
		t.cancelLocked(&TimeoutError{TimeoutTool, limits.Tool})
	case next == 0:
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
		t.checkTimeouts(time.Now())
	}
}

func (t *Turn) activity() clock.Activity {
	s := t.session
	a := clock.Activity{Began: t.began, Cancelled: t.cancelled, Heard: s.heard, Settling: t.phase == settling, InTool: s.tools.AnyOpen()}
	if a.Settling || s.cfg.IdleTimeout <= 0 && s.cfg.ToolTimeout <= 0 {
		return a
	}
	return t.withRequests(a)
}

// withRequests counts the agent as waiting for us while one of its requests is
// unanswered. A wait for a hosted command counts as a tool call instead.
// Its loop moves a to the heap, which a turn with no timeouts is spared.
func (t *Turn) withRequests(a clock.Activity) clock.Activity {
	s := t.session
	a.Paused = t.phase != running
	if answered := s.agent.lastAnswer.Load(); answered != nil && answered.After(a.Heard) {
		a.Heard = *answered
	}
	for r, p := range s.agent.requests.All() {
		switch {
		case !r.Owed():
		case p.session == nil:
			a.Paused = a.Paused || !p.came.Before(t.began)
		case p.turn != t:
		case r.Method == acp.MethodTerminalWaitForExit && s.cfg.ToolTimeout > 0:
			a.InTool = true
		default:
			a.Paused = true
		}
	}
	return a
}
