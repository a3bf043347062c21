package driver

import (
	"context"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A lifetime says what, beside the agent's withdrawing it, ends the context of
// a request that we owe an answer to.
type lifetime int

const (
	endsWithTurn    lifetime = iota // the turn's cancellation, or the session's end
	endsWithSession                 // only the session's end
)

// A debt is a request that is being served.
type debt struct {
	life lifetime
	turn *Turn // that it came in, or nil
}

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
		remember(&s.owed, r, debt{life, s.turn})
	}
}

// unwanted reports whether new work would cross a cancellation or a Close.
func (s *Session) unwanted() bool {
	return s.err != nil || s.cancelled && (s.straggling.IsZero() || time.Now().Before(s.straggling))
}

func (s *Session) paid(r *rpc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.owed, r)
	s.touch()
}

// interrupt cancels the requests that do not outlive the given end.
func (s *Session) interrupt(end lifetime) {
	for r, d := range s.owed {
		if d.life <= end {
			r.Cancel()
		}
	}
}

// looseRequests are those that name no session. Any turn that was running when
// one came may be waiting for its answer.
type looseRequests struct {
	mu   sync.Mutex
	open map[*rpc.Request]time.Time
	paid time.Time
}

func (l *looseRequests) serve(r *rpc.Request, handle func(context.Context) (any, error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	served := r.Serve(context.Background(), func(ctx context.Context) (any, error) {
		defer func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.open, r)
			l.paid = time.Now()
		}()
		return handle(ctx)
	})
	if served {
		remember(&l.open, r, time.Now())
	}
}

// since reports whether a request that came after began is unanswered, and when
// the last was answered.
func (l *looseRequests) since(began time.Time) (owed bool, paid time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r, came := range l.open {
		owed = owed || !came.Before(began) && !r.Answered()
	}
	return owed, l.paid
}
