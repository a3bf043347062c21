package driver

import (
	"errors"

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

func (k sessionSink) Active() {
	k.s.mu.Lock()
	defer k.s.mu.Unlock()
	k.s.touch()
	k.s.turn.progress()
}

func (k sessionSink) Idle(end dialect.End) {
	s := k.s
	s.mu.Lock()
	defer s.mu.Unlock()
	t, call := s.turn, s.untilIdle
	switch awaited := t != nil && t.call == call && t.phase == running; {
	case call == nil:
	case end.Repeat && (!s.cancelled || end.StopReason != acp.StopCancelled):
		s.agent.rpc.Doubt(call, errors.New("an idle that showed no work on the prompt"))
	default:
		s.stopAwaitingIdle()
		if awaited {
			t.ended(end, nil)
		}
	}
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
}

func (s *Session) stopAwaitingIdle() {
	if s.untilIdle != nil {
		s.agent.rpc.Arrived(s.untilIdle)
		s.untilIdle = nil
	}
}
