package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
	"github.com/acpdrive/acpdrive/driver/internal/hooks"
	"github.com/acpdrive/acpdrive/driver/internal/host"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
	"github.com/acpdrive/acpdrive/driver/internal/updates"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A Session is one conversation with an agent. It lasts until it or its agent
// is closed.
type Session struct {
	agent   *Agent
	cfg     prepared
	origin  Origin
	id      acp.SessionID // set before anyone else can see the session
	hook    hooks.Runner[SessionUpdate]
	host    *host.Host // nil unless files or terminals are offered
	secrets redact.Scope
	done    chan struct{}

	dialect  dialect.Session // only the reader uses it
	sequence *sequence       // nil unless the session can be watched

	closing  sync.Once
	forceNow context.CancelFunc // ends the waits of the Close that came first
	closed   chan struct{}
	closeErr error

	// mu also guards the session's turns.
	mu        sync.Mutex
	err       error
	retired   bool // takes no more updates
	closeSent bool
	replaying bool
	cancelled bool // session/cancel has been sent since the last prompt
	// declineUntil is set when the agent answers a cancelled prompt. Requests that
	// come before that time belong to the cancelled turn, and are declined.
	declineUntil time.Time
	turn         *Turn
	untilIdle    *rpc.Call // from the acceptance of a prompt until the agent stops
	heard        time.Time // the last sign of life; kept only if a timeout needs it
	tools        tools.Tracker
	halves       updates.Joiner
	state        State
	choices      *choices // nil until the caller chooses something
	budget       stateBudget
	movedServers map[string]acp.SessionID // who gave each MCP server another URL
}

// A SessionUpdate is one update, as [SessionConfig.OnUpdate] is given it.
type SessionUpdate struct {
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
	// StartsMessage says that the update is the first text of one of the turn's
	// [Result.Messages]. Break the line before showing it.
	StartsMessage bool
}

func (a *Agent) newSession(cfg prepared, origin Origin) *Session {
	s := &Session{agent: a, cfg: cfg, origin: origin, done: make(chan struct{})}
	s.addSecrets(redact.ServerPairs(cfg.MCPServers))
	f := &a.opts.Features
	s.dialect = a.agreed.Load().NewSession(sessionSink{s}, dialect.Config{
		Plans: f.Plans, Notices: f.Notices, Compaction: f.Compaction, Subagents: f.Subagents, MaxBytes: a.opts.MaxQueueBytes,
	})
	s.host, s.sequence = s.newHost(), newSequence(cfg.WatchBytes, &a.secrets)
	s.hook.Init(a.opts.MaxQueueBytes, cfg.OnUpdate, func(n SessionUpdate, err error) {
		hooks.LogPanic(a.log, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		if n.Turn != nil && n.Turn.panicked == nil {
			n.Turn.panicked = err
		}
		s.failLocked(err)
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
	s.touch()
	switch n.Update.(type) { // agents send the other kinds between turns too
	case *acp.AgentMessageChunk, *acp.AgentThoughtChunk, *acp.ToolCall, *acp.ToolCallUpdate, *acp.Plan:
		s.turn.progress()
	}
	s.halves.Join(n)
	if consumer := s.publish(n, size); consumer != "" {
		s.failLocked(s.overflow(consumer))
	}
}

// publish gives an update to its consumers. If one of them is too far behind,
// it returns that one's name.
func (s *Session) publish(n *acp.SessionNotification, size int) (behind string) {
	t, own := s.turn, n.SessionID == s.id
	s.sequence.updated(s, n, size)
	starts := s.absorb(n, own, size)
	if s.cfg.OnUpdate != nil && !s.hook.Add(SessionUpdate{n.Update, s, n.SessionID, t, s.replaying, n.Meta, starts}, size) {
		return "OnUpdate"
	} else if t != nil && own && !t.enqueue(n.Update, size) {
		return "the turn's updates"
	}
	return ""
}

// flushHalves gives up on split characters whose second half has not come. It
// is called as a turn begins and ends.
func (s *Session) flushHalves() {
	for _, n := range s.halves.Flush() {
		if !s.retired {
			s.publish(n, 0)
			s.hook.Start()
		}
	}
}

// absorb folds an update into the turn's result or the session's state.
func (s *Session) absorb(n *acp.SessionNotification, own bool, size int) (startsMessage bool) {
	switch u := n.Update.(type) {
	case *acp.AgentMessageChunk:
		if s.turn != nil && own {
			return s.turn.reply.add(u, s.agent.opts.MaxQueueBytes)
		}
	case *acp.AgentThoughtChunk:
	case *acp.UnknownUpdate:
		if !errors.Is(u.Err, jsonscan.ErrTooLarge) {
			break
		}
		if s.turn != nil {
			s.turn.result.Truncated = true
		}
		if u.Kind == acp.KindToolCall || u.Kind == acp.KindToolCallUpdate {
			s.tools.Miss()
		}
	case *acp.ToolCall:
		s.trackTool(tools.Message{Session: n.SessionID, Source: tools.Announcement, Fields: tools.AsUpdate(u)})
	case *acp.ToolCallUpdate:
		s.trackTool(tools.Message{Session: n.SessionID, Source: tools.Update, Fields: u})
	case *acp.SubagentUpdate:
		if s.budget.admit(stateKey{subagent: u.SessionID}, size, s.agent.opts.MaxQueueBytes) {
			s.state.foldSubagent(n.SessionID, u)
		}
	default:
		if own && s.budget.admitPlan(u, size, s.agent.opts.MaxQueueBytes) {
			s.state.fold(u)
		}
	}
	return false
}

func (s *Session) overflow(what string) error {
	return fmt.Errorf("session %q: %w: over %d bytes of updates waited for %s", s.id, ErrOverflow, s.agent.opts.MaxQueueBytes, what)
}
