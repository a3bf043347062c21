package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

var errSessionClosed = fmt.Errorf("session is %w", ErrClosed)

// A Session is one conversation with an agent. It lasts until it or its agent
// is closed.
type Session struct {
	agent    *Agent
	cfg      SessionConfig
	origin   Origin
	id       acp.SessionID   // set before anyone else can see the session
	children []acp.SessionID // guarded by Agent.mu
	hook     hookQueue[Notification]
	hosted   *hosted
	done     chan struct{}

	closing  sync.Once
	closeErr error

	// mu also guards the session's turns.
	mu        sync.Mutex
	err       error
	retired   bool // takes no more updates
	closeSent bool
	replaying bool
	cancelled bool // session/cancel has been sent since the last prompt
	turn      *Turn
	heard     time.Time // kept only where a clock needs it
	owed      map[*rpc.Request]lifetime
	tools     toolCalls
	state     State
}

// A Notification is one update, as [SessionConfig.OnUpdate] is given it.
type Notification struct {
	Update  acp.Update
	Session *Session
	// SessionID is the session's own id, or that of one of its subagents.
	SessionID acp.SessionID
	// Turn is the turn that the update belongs to, or nil between turns.
	Turn *Turn
	// Replayed says that the update came while the session was being
	// reopened, and tells of the past.
	Replayed bool
	// Meta is the notification's _meta. The update has its own.
	Meta json.RawMessage
}

func (a *Agent) newSession(cfg SessionConfig, origin Origin) *Session {
	s := &Session{agent: a, cfg: cfg, origin: origin, hosted: newHosted(&a.opts, &cfg), done: make(chan struct{})}
	s.hook.init(a.opts.MaxQueueBytes, cfg.OnUpdate, func(err error) {
		a.logPanic(err)
		s.fail(err)
	})
	return s
}

// ID returns the id that the agent gave the session. Keep it to reopen it.
func (s *Session) ID() acp.SessionID { return s.id }

// Dir returns the session's working directory, as the agent was told it.
func (s *Session) Dir() string { return s.cfg.Dir }

// Origin returns how the session was opened.
func (s *Session) Origin() Origin { return s.origin }

// Agent returns the agent that the session belongs to.
func (s *Session) Agent() *Agent { return s.agent }

// Err returns nil while the session can be used, and then the first reason why
// not: [ErrClosed], [ErrOverflow], a panic in OnUpdate or its agent's failure.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Done is closed when the session has ended and OnUpdate has returned for the
// last time.
func (s *Session) Done() <-chan struct{} { return s.done }

// deliver takes one update from the reader, which calls Agent.wake later.
func (s *Session) deliver(n *acp.SessionNotification, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return
	}
	t, own := s.turn, n.SessionID == s.id
	s.touch()
	s.absorb(n, own, size)
	if s.cfg.OnUpdate != nil && !s.hook.add(Notification{n.Update, s, n.SessionID, t, s.replaying, n.Meta}, size) {
		s.failLocked(s.overflow("OnUpdate"))
	} else if t != nil && own && !t.enqueue(n.Update, size) {
		s.failLocked(s.overflow("the turn's updates"))
	}
}

// absorb folds an update into the turn's result or the session's state.
func (s *Session) absorb(n *acp.SessionNotification, own bool, size int) {
	switch u := n.Update.(type) {
	case *acp.AgentMessageChunk:
		if s.turn != nil && own {
			s.turn.reply.add(u.Content, s.agent.opts.MaxQueueBytes)
		}
	case *acp.AgentThoughtChunk:
	case *acp.ToolCall:
		s.trackTool(n.SessionID, asUpdate(u), size)
	case *acp.ToolCallUpdate:
		s.trackTool(n.SessionID, u, size)
	case *acp.SubagentUpdate:
		s.state.foldSubagent(n.SessionID, u)
	default:
		if own {
			s.state.fold(u)
		}
	}
}

func (s *Session) overflow(what string) error {
	return fmt.Errorf("session %q: %w: over %d bytes of updates waited for %s", s.id, ErrOverflow, s.agent.opts.MaxQueueBytes, what)
}

// Close cancels the session's turn and waits for it, tells the agent if it
// offers session/close, and ends the session's terminals. Each wait for the
// agent lasts at most [Options.CancelGrace], and ends with ctx. Close returns
// only when the terminals are gone; if ctx ends, they are killed at once. The
// session is closed whatever the error, and later calls return the same one.
func (s *Session) Close(ctx context.Context) error {
	s.closing.Do(func() {
		a := s.agent
		s.refuse(errSessionClosed)
		s.awaitTurn(ctx)
		if a.Err() == nil && s.claimClose() {
			s.closeErr = s.sendClose(ctx)
		}
		s.abort(errSessionClosed)
		s.closeErr = both(s.closeErr, s.hosted.wait(ctx)) // while Agent.Shutdown can still find them
		a.unregister(s)
		s.retire()
	})
	return s.closeErr
}

// sendClose tells the agent even if ctx has ended, since it would otherwise
// keep the session for ever.
func (s *Session) sendClose(ctx context.Context) error {
	var err error
	select {
	case err = <-s.requestClose():
		s.agent.redactReply(err)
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

func (s *Session) requestClose() <-chan error {
	answer := make(chan error, 1)
	params, _ := acp.Marshal(&acp.CloseSessionRequest{SessionID: s.id})
	_, _ = s.agent.rpc.Go(acp.MethodSessionClose, params, func(_ []byte, err error) { answer <- err })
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
	s.interrupt(endsWithTurn)
	s.hosted.end()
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
	s.interrupt(endsWithSession)
}

func (s *Session) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retireLocked()
}

func (s *Session) retireLocked() {
	if !s.retired {
		s.retired = true
		s.hook.closeWhenCaughtUp(s.done)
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
