package driver

import (
	"errors"
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
)

// A sessionSink makes a Session a [dialect.Sink]. Its methods run on the reader.
type sessionSink struct{ s *Session }

func (k sessionSink) ID() acp.SessionID { return k.s.id }

func (k sessionSink) Mode() string { return k.s.State().Mode }

func (k sessionSink) Phase() dialect.Phase {
	k.s.mu.Lock()
	defer k.s.mu.Unlock()
	switch t := k.s.turn; {
	case t == nil || t.phase == settling:
		return dialect.NoTurn
	case t.steering.unanswered > 0 || t.phase == running && !t.prompted:
		return dialect.Prompting
	}
	return dialect.Working
}

func (k sessionSink) Deliver(n *acp.SessionNotification, size int) {
	k.s.agent.passUpdate(k.s, n, size)
}

func (k sessionSink) Adopt(subagent acp.SessionID) {
	a := k.s.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sessions.Get(k.s.id) == k.s {
		a.sessions.Adopt(k.s.id, subagent)
	}
}

func (k sessionSink) Replaced(id acp.MessageID) {
	k.s.mu.Lock()
	replaying := k.s.replaying
	k.s.mu.Unlock()
	if !replaying {
		k.s.agent.warn(k.s, WarningReplaced, "the agent replaced a message, so the text that it had streamed is out of date", "message "+string(id))
	}
}

func (k sessionSink) Active() {
	k.s.mu.Lock()
	defer k.s.mu.Unlock()
	k.s.touch()
	if t := k.s.turn; t != nil {
		t.progress()
		t.earlyIdle.doubt = nil
	}
}

// An earlyIdle tells of an idle that came while a prompt or a steer had no answer.
// It may have ended earlier work, or the work on that very message.
type earlyIdle struct {
	afterCancel bool  // so the cancellation may have missed the message
	doubt       error // nil once the agent has said that it is working again
}

func (k sessionSink) Idle(end dialect.End) {
	s := k.s
	s.mu.Lock()
	defer s.mu.Unlock()
	t, call := s.turn, s.untilIdle
	sent := t != nil && t.phase == running
	if sent && (!t.prompted || t.steering.unanswered > 0) && (!end.Repeat || end.StopReason != "") {
		t.earlyIdle = earlyIdle{!t.cancelled.IsZero(), s.doubtOf("an idle that came before the prompt's answer", end)}
	}
	switch {
	case end.Repeat && (!s.cancelled || end.StopReason != acp.StopCancelled):
		if call != nil {
			s.agent.rpc.Doubt(call, s.doubtOf("an idle that showed no work on the prompt", end))
		}
	case sent && (t.call == call || t.steering.end != nil):
		s.stopAwaitingIdle()
		t.ended(end, nil)
	default:
		s.stopAwaitingIdle()
		if t == nil && s.cancelled && s.declineUntil.IsZero() { // the turn was given up on
			s.declineUntil = time.Now().Add(s.agent.opts.CancelGrace)
		}
	}
}

// doubtOf describes an idle that may not be the turn's. It keeps the idle's error.
func (s *Session) doubtOf(what string, end dialect.End) error {
	if end.Failure == nil {
		return errors.New(what)
	}
	return fmt.Errorf("%s: %w", what, s.agent.decodeError(end.Failure))
}

func (k sessionSink) Dropped(what string) {
	k.s.agent.warn(k.s, WarningUndecoded, "dropped part of the agent's updates for their size", what)
}

// awaitIdle keeps the turn running, although its prompt or steer has been answered.
func (t *Turn) awaitIdle() {
	s := t.session
	s.stopAwaitingIdle() // for an earlier turn, which was given up on
	s.untilIdle = s.agent.rpc.Await(func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t.phase == running {
			s.sendCancel(s.id) // it may be working after all
			t.ended(dialect.End{}, err)
		}
	})
	t.call = s.untilIdle
	if t.earlyIdle.doubt != nil {
		s.agent.rpc.Doubt(t.call, t.earlyIdle.doubt)
	}
	if t.earlyIdle.afterCancel {
		s.sendCancel(s.id)
	}
}

func (s *Session) stopAwaitingIdle() {
	if s.untilIdle != nil {
		s.agent.rpc.Arrived(s.untilIdle)
		s.untilIdle = nil
	}
}
