package driver

import (
	"context"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A lifetime says what ends the context of an agent's request. The agent can also
// end it, by cancelling the request.
type lifetime int

const (
	endsWithTurn    lifetime = iota // the turn's cancellation, or the session's end
	endsWithSession                 // only the session's end
)

// A pendingRequest is a request that is being served.
type pendingRequest struct {
	life lifetime
	turn *Turn // the one that was running when it came, or nil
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
	if s.retired || life == endsWithTurn && s.declining() {
		r.Decline()
		return
	}
	ctx := context.Background()
	if s.turn != nil {
		ctx = context.WithoutCancel(s.turn.ctx)
	}
	started := r.Serve(ctx, func(ctx context.Context) (any, error) {
		defer s.served(r)
		return handle(ctx)
	})
	if started {
		setEntry(&s.pending, r, pendingRequest{life, s.turn})
	}
}

// declining reports whether the turn was cancelled or the session is closing, so
// that new requests are not served.
func (s *Session) declining() bool {
	return s.err != nil || s.cancelled && (s.declineUntil.IsZero() || time.Now().Before(s.declineUntil))
}

func (s *Session) served(r *rpc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pending, r)
	s.touch()
}

// cancelRequests cancels the requests whose lifetime is end, or shorter.
func (s *Session) cancelRequests(end lifetime) {
	for r, d := range s.pending {
		if d.life <= end {
			r.Cancel()
		}
	}
}

// sessionlessRequests tracks the requests that name no session. Any turn that was
// running when one came may be waiting for its answer.
type sessionlessRequests struct {
	mu       sync.Mutex
	open     map[*rpc.Request]time.Time
	answered time.Time
}

func (l *sessionlessRequests) serve(r *rpc.Request, handle func(context.Context) (any, error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	started := r.Serve(context.Background(), func(ctx context.Context) (any, error) {
		defer func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.open, r)
			l.answered = time.Now()
		}()
		return handle(ctx)
	})
	if started {
		setEntry(&l.open, r, time.Now())
	}
}

// since reports whether a request that came after began is unanswered, and when
// the last was answered.
func (l *sessionlessRequests) since(began time.Time) (waiting bool, answered time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r, came := range l.open {
		waiting = waiting || !came.Before(began) && !r.Answered()
	}
	return waiting, l.answered
}
