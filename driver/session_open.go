package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
	"github.com/acpdrive/acpdrive/driver/internal/hooks"
)

// An Origin says how a session was opened.
type Origin string

// The ways to open a session.
const (
	OriginNew     Origin = "new"
	OriginResumed Origin = "resumed" // with its history, and no replay
	OriginLoaded  Origin = "loaded"  // with its history replayed
	OriginForked  Origin = "forked"  // with the history of another
)

// NewSession opens a fresh session. Updates that the agent sends before it
// answers are the first that [SessionConfig.OnUpdate] sees.
func (a *Agent) NewSession(ctx context.Context, config SessionConfig) (*Session, error) {
	cfg, err := a.prepare(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", acp.MethodSessionNew, err)
	}
	request := &acp.NewSessionRequest{
		Cwd: cfg.agentDirs[0], AdditionalDirectories: furtherDirs(cfg.agentDirs), MCPServers: cfg.MCPServers, SystemPrompt: cfg.SystemPrompt,
		Meta: a.meta(ctx, MetaRequest{Method: acp.MethodSessionNew}, cfg.Meta),
	}
	s := a.newSession(cfg, OriginNew)
	if err := s.create(ctx, acp.MethodSessionNew, request); err != nil {
		return nil, err
	}
	return s.configure(ctx)
}

// create makes a request whose answer has the session's id.
func (s *Session) create(ctx context.Context, method string, request any) error {
	a := s.agent
	a.mu.Lock()
	ticket := a.early.Expect()
	a.mu.Unlock()
	defer a.endWork(a.beginWork())
	err := a.call(ctx, method, request, s.created)
	a.mu.Lock()
	unclaimed := a.early.Settle(ticket)
	a.mu.Unlock()
	for _, id := range unclaimed {
		a.logStray(id)
	}
	if err != nil {
		s.forgetSecrets()
	}
	return err
}

// created runs on the reader, so that the session is known before the message
// that follows its answer is read.
func (s *Session) created(result []byte) error {
	var r acp.NewSessionResponse
	if err := decode(result, &r); err != nil {
		return err
	}
	a := s.agent
	if err := a.register(s, r.SessionID); errors.Is(err, ErrBusy) {
		return fmt.Errorf("%w: the agent gave out the id %q of an open session", ErrProtocol, r.SessionID)
	} else if err != nil {
		return err
	}
	s.takeEarly(s.id)
	s.dialect.Opened(result)
	s.opened(r.Modes, r.ConfigOptions, r.Models)
	return nil
}

// takeEarly delivers what was held for the session, or for a subagent of it.
func (s *Session) takeEarly(id acp.SessionID) {
	a := s.agent
	a.mu.Lock()
	early, lost := a.early.Claim(id)
	a.mu.Unlock()
	if lost {
		s.fail(s.overflow("updates sent before it was open"))
	}
	for early.Len() > 0 {
		n := early.Pop()
		a.routeUpdate(&n.SessionNotification, n.Size)
		if child, ok := n.Update.(*acp.SubagentUpdate); ok && a.session(child.SessionID) == s {
			s.takeEarly(child.SessionID)
		}
	}
}

// closeIfLate returns a function that closes a session which opens after its
// caller has given up. Nobody else would ever close it.
func (a *Agent) closeIfLate(method string, params any) func(result []byte) {
	if method != acp.MethodSessionNew && method != acp.MethodSessionLoad && method != acp.MethodSessionResume && method != ext.MethodFork {
		return nil
	}
	return func(result []byte) {
		var opened acp.NewSessionResponse
		if reopen, ok := params.(*acp.LoadSessionRequest); ok && method != ext.MethodFork {
			opened.SessionID = reopen.SessionID
		} else if acp.Unmarshal(result, &opened) != nil {
			return
		}
		if a.Capabilities().CloseSession && a.session(opened.SessionID) == nil {
			a.requestClose(opened.SessionID)
		}
	}
}

// ReopenSession opens a session that the agent has stored: by resuming it if
// that is offered and works, and otherwise by loading it. [Session.Origin]
// says which. It never starts afresh: if neither works, it fails, with
// [ErrSessionNotFound] if the agent has no such session. Some agents reset the
// mode and model; [Agent.RestoreSession] sets them again.
func (a *Agent) ReopenSession(ctx context.Context, id acp.SessionID, cfg SessionConfig) (*Session, error) {
	offers := a.Capabilities()
	if !offers.ResumeSession && !offers.LoadSession {
		return nil, unsupported("resuming or loading a session")
	}
	if !offers.ResumeSession {
		return a.LoadSession(ctx, id, cfg)
	}
	s, err := a.restore(ctx, id, cfg, OriginResumed)
	if refused(ctx, err) && offers.LoadSession && !errors.Is(err, acp.ErrAuthRequired) {
		resumeErr := unmarked(err) // the load decides whether the session is missing
		if s, err = a.restore(ctx, id, cfg, OriginLoaded); err != nil {
			err = fmt.Errorf("%w; %w", resumeErr, err)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.configure(ctx)
}

// ResumeSession opens a stored session without a replay of its history.
func (a *Agent) ResumeSession(ctx context.Context, id acp.SessionID, cfg SessionConfig) (*Session, error) {
	if !a.Capabilities().ResumeSession {
		return nil, unsupported(acp.MethodSessionResume)
	}
	s, err := a.restore(ctx, id, cfg, OriginResumed)
	if err != nil {
		return nil, err
	}
	return s.configure(ctx)
}

// LoadSession opens a stored session and has its history replayed to
// [SessionConfig.OnUpdate], marked as such. It returns when the hook has seen
// the replay, none of which counts towards any turn. It stops waiting for the
// hook one [Options.CancelGrace] after ctx ends.
func (a *Agent) LoadSession(ctx context.Context, id acp.SessionID, cfg SessionConfig) (*Session, error) {
	if !a.Capabilities().LoadSession {
		return nil, unsupported(acp.MethodSessionLoad)
	}
	s, err := a.restore(ctx, id, cfg, OriginLoaded)
	if err != nil {
		return nil, err
	}
	return s.configure(ctx)
}

func (a *Agent) restore(ctx context.Context, id acp.SessionID, config SessionConfig, origin Origin) (*Session, error) {
	method := acp.MethodSessionLoad
	if origin == OriginResumed {
		method = acp.MethodSessionResume
	}
	cfg, err := a.prepare(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	request := a.storedRequest(ctx, method, id, cfg)
	s := a.newSession(cfg, origin)
	s.replaying = true
	if err := a.register(s, id); err != nil {
		s.forgetSecrets()
		return nil, fmt.Errorf("%s %q: %w", method, id, err)
	}
	defer a.endWork(a.beginWork())
	err = a.call(ctx, method, request, func(result []byte) error {
		var r acp.LoadSessionResponse
		err := decode(result, &r)
		s.dialect.Opened(result)
		s.opened(r.Modes, r.ConfigOptions, r.Models)
		return err
	})
	if err != nil {
		s.claimClose() // it never opened
		err = a.markIfMissing(ctx, err, id, cfg.Dir)
	} else if !s.settleReplay(ctx) {
		err = fmt.Errorf("%s: %w", method, contextError(ctx))
	}
	if err != nil {
		_ = s.Close(ctx)
		return nil, err
	}
	return s, nil
}

// storedRequest returns the parameters of a load, a resume or a fork, which have
// the same fields.
func (a *Agent) storedRequest(ctx context.Context, method string, id acp.SessionID, cfg prepared) *acp.LoadSessionRequest {
	return &acp.LoadSessionRequest{
		SessionID: id,
		Cwd:       cfg.agentDirs[0], AdditionalDirectories: furtherDirs(cfg.agentDirs), MCPServers: cfg.MCPServers, SystemPrompt: cfg.SystemPrompt,
		Meta: a.meta(ctx, MetaRequest{Method: method}, cfg.Meta),
	}
}

// opened runs on the reader, with the answer that opens the session.
func (s *Session) opened(modes *acp.SessionModeState, options []acp.SessionConfigOption, models *acp.SessionModelState) {
	s.replaceServers()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.open(modes, options, models)
	s.replaying = s.origin == OriginLoaded && s.cfg.Settle > 0
	s.touch()
}

// settleReplay ends the replay once the agent has been quiet for Settle. It
// reports false if ctx ended first.
func (s *Session) settleReplay(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.replaying {
		if ctx.Err() != nil {
			return false
		}
		left := s.cfg.Settle - time.Since(s.heard)
		if s.replaying = left > 0 && s.err == nil; s.replaying {
			s.mu.Unlock()
			select {
			case <-time.After(left):
			case <-ctx.Done():
			case <-s.agent.rpc.Failed():
			}
			s.mu.Lock()
		}
	}
	return true
}

// configure makes the choices that the config asks for, or closes the session.
func (s *Session) configure(ctx context.Context) (*Session, error) {
	s.mu.Lock()
	s.sequence.replayEnded()
	err := s.err
	s.mu.Unlock()
	if err == nil {
		err = s.applyChoices(ctx)
	}
	if err != nil {
		_ = s.Close(ctx)
		return nil, err
	}
	if s.origin == OriginLoaded || s.origin == OriginForked {
		// The caller cannot be inside the hook of a session that it is only now opening.
		s.hook.Await(hooks.Waiter{}, s.hook.CaughtUp(), hooks.Limits{
			Grace: s.agent.opts.CancelGrace, Soon: ctx.Done(), GiveUp: func() bool { return s.Err() != nil },
		})
	}
	return s, nil
}
