package driver

import (
	"context"

	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A lifetime says what, beside the agent's withdrawing it, ends the context of
// a request that we owe an answer to.
type lifetime int

const (
	endsWithTurn    lifetime = iota // the turn's cancellation, or the session's end
	endsWithSession                 // only the session's end
)

// serve answers one of the session's requests with handle, off the reader.
// The context has the values of the prompt's, if a turn is running.
func (s *Session) serve(r *rpc.Request, life lifetime, handle func(context.Context) (any, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serveLocked(r, life, handle)
}

func (s *Session) serveLocked(r *rpc.Request, life lifetime, handle func(context.Context) (any, error)) {
	s.touch()
	if s.retired || life == endsWithTurn && s.unwanted() {
		r.Decline()
		return
	}
	ctx := context.Background()
	if s.turn != nil {
		ctx = context.WithoutCancel(s.turn.ctx)
	}
	served := r.Serve(ctx, func(ctx context.Context) (any, error) {
		defer s.paid(r)
		return handle(ctx)
	})
	if served {
		if s.owed == nil {
			s.owed = map[*rpc.Request]lifetime{}
		}
		s.owed[r] = life
	}
}

// unwanted reports whether new work would cross a cancellation or a Close.
func (s *Session) unwanted() bool { return s.cancelled || s.err != nil }

func (s *Session) paid(r *rpc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.owed, r)
	s.touch()
}

// interrupt cancels the requests that do not outlive the given end.
func (s *Session) interrupt(end lifetime) {
	for r, life := range s.owed {
		if life <= end {
			r.Cancel()
		}
	}
}

// owesAnswer reports whether the agent is waiting for us.
func (s *Session) owesAnswer() bool {
	for r := range s.owed {
		if !r.Answered() {
			return true
		}
	}
	return false
}
