package driver

import (
	"context"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A lifetime says what ends the context of an agent's request. The agent can also
// end it, by cancelling the request.
type lifetime int

const (
	endsWithTurn    lifetime = iota // the turn's cancellation, or the session's end
	endsWithSession                 // only the session's end
)

// A pendingRequest is what Agent.requests holds about a request.
type pendingRequest struct {
	life    lifetime
	asker   acp.SessionID // of a question: the session's own id, or a subagent's
	session *Session      // nil if the request names none
	turn    *Turn         // the one that was running when it came, or nil
	came    time.Time     // set if session is nil
}

// serve answers one of the session's requests with handle, off the reader.
// The context has the values of the prompt's, if a turn is running.
func (s *Session) serve(r *rpc.Request, p pendingRequest, handle func(context.Context) (any, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serveLocked(r, p, handle)
}

func (s *Session) serveLocked(r *rpc.Request, p pendingRequest, handle func(context.Context) (any, error)) {
	s.touch()
	s.turn.progress()
	if s.retired || p.life == endsWithTurn && s.declining() {
		r.Decline()
		return
	}
	ctx := context.Background()
	if s.turn != nil {
		ctx = context.WithoutCancel(s.turn.ctx)
	}
	p.session, p.turn = s, s.turn
	s.agent.requests.Serve(ctx, r, p, func(ctx context.Context) (any, error) {
		defer s.served()
		return handle(ctx)
	})
}

// declining reports whether the turn was cancelled or the session is closing, so
// that new requests are not served.
func (s *Session) declining() bool {
	return s.err != nil || s.cancelled && (s.declineUntil.IsZero() || time.Now().Before(s.declineUntil))
}

func (s *Session) served() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touch()
}

// cancelRequests cancels the requests whose lifetime is end, or shorter.
func (s *Session) cancelRequests(end lifetime) {
	for r, p := range s.agent.requests.All() {
		if p.session == s && p.life <= end {
			r.Cancel()
		}
	}
}

// serveSessionless answers a request that names no session. Any turn that is
// running may be waiting for the answer.
func (a *Agent) serveSessionless(r *rpc.Request, handle func(context.Context) (any, error)) {
	a.requests.Serve(context.Background(), r, pendingRequest{came: time.Now()}, func(ctx context.Context) (any, error) {
		defer func() { a.lastAnswer.Store(new(time.Now())) }()
		return handle(ctx)
	})
}
