package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

var errSessionClosed = fmt.Errorf("session is %w", ErrClosed)

// Close cancels the session's turn and waits for it, tells the agent if it
// offers session/close, and ends the session's terminals.
//
// Each wait for the agent lasts at most [Options.CancelGrace], and ends with ctx.
// Close returns only when the terminals are gone; if ctx ends, they are killed at
// once. The session is closed even if there is an error. Later calls return the
// same error.
func (s *Session) Close(ctx context.Context) error {
	first := false
	s.closing.Do(func() {
		first, s.closed = true, make(chan struct{})
		ctx, s.forceNow = context.WithCancel(ctx)
	})
	if !first {
		defer context.AfterFunc(ctx, s.forceNow)()
		<-s.closed
		return s.closeErr
	}
	defer close(s.closed)
	defer s.forceNow()
	a := s.agent
	s.refuse(errSessionClosed)
	s.awaitTurn(ctx)
	if a.Err() == nil && s.claimClose() {
		s.closeErr = s.sendClose(ctx)
	}
	s.abort(errSessionClosed)
	s.closeErr = both(s.closeErr, s.host.Wait(ctx)) // while Agent.Shutdown can still find them
	a.unregister(s)
	s.forgetSecrets()
	s.retire()
	return s.closeErr
}

// sendClose tells the agent even if ctx has ended, since it would otherwise
// keep the session for ever.
func (s *Session) sendClose(ctx context.Context) error {
	var err error
	select {
	case err = <-s.agent.requestClose(s.id):
	case <-s.agent.rpc.Failed(): // which closes every session
	case <-ctx.Done():
		err = contextError(ctx)
	case <-time.After(s.agent.opts.CancelGrace):
		err = fmt.Errorf("no answer in %v: %w", s.agent.opts.CancelGrace, context.DeadlineExceeded)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", acp.MethodSessionClose, err)
	}
	return nil
}

func (a *Agent) requestClose(id acp.SessionID) <-chan error {
	answer := make(chan error, 1)
	params, _ := acp.Marshal(&acp.CloseSessionRequest{SessionID: id})
	_, _ = a.rpc.Go(acp.MethodSessionClose, params, func(_ []byte, err error) { answer <- err })
	return answer
}

// claimClose reports whether the caller is the one to send session/close.
func (s *Session) claimClose() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !s.closeSent
	s.closeSent = true
	return first && s.agent.Capabilities().CloseSession
}

// A session ends in three steps, each of which may be repeated: refuse stops
// new work and cancels the turn, abort stops waiting for the agent, and retire
// stops taking updates.

func (s *Session) refuse(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuseLocked(cause)
}

func (s *Session) refuseLocked(cause error) {
	if s.err == nil {
		s.err = cause
	}
	if s.turn != nil && s.agent.rpc.Err() == nil {
		s.turn.cancelLocked(cause)
	}
	s.cancelRequests(endsWithTurn)
	s.host.End()
}

func (s *Session) abort(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abortLocked(cause)
}

func (s *Session) abortLocked(cause error) {
	if t := s.turn; t != nil && t.phase == settling {
		t.finish(nil)
	} else if t != nil {
		t.finish(cause)
	}
	s.cancelRequests(endsWithSession)
}

func (s *Session) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retireLocked()
}

func (s *Session) retireLocked() {
	if !s.retired {
		s.retired = true
		s.sequence.ended(s.err)
		s.hook.CloseWhenCaughtUp(s.done)
	}
}

// fail takes all three steps at once, for a fault on our side.
func (s *Session) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failLocked(cause)
}

func (s *Session) failLocked(cause error) {
	if t := s.turn; t != nil {
		t.failed = true
	}
	s.refuseLocked(cause)
	s.abortLocked(cause)
	s.retireLocked()
}

func (s *Session) awaitTurn(ctx context.Context) {
	s.mu.Lock()
	t := s.turn
	s.mu.Unlock()
	if t != nil {
		select {
		case <-t.done:
		case <-ctx.Done():
		}
	}
}
