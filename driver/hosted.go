package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// maxBulky is how many answers with a file or a terminal's output an agent can
// make us hold at once.
const maxBulky = 4

// hosted is what a session does on its agent's behalf. It is nil if neither
// files nor terminals are offered.
type hosted struct {
	files     workspace.Workspace
	terminals terminalSet

	patience context.Context // ends when terminals are to be killed at once
	hurry    context.CancelFunc
	work     sync.WaitGroup // writes and terminals; never the caller's hooks

	// mu is taken after Session.mu.
	mu     sync.Mutex
	life   context.Context // ends with the session
	finish context.CancelFunc
	left   error // what could not be ended
}

func newHosted(opts *Options, cfg *SessionConfig) *hosted {
	if opts.Files == nil && opts.Terminals == nil {
		return nil
	}
	h := &hosted{}
	h.patience, h.hurry = context.WithCancel(context.Background())
	h.life, h.finish = context.WithCancel(context.Background())
	if opts.Files != nil {
		h.files = workspace.New(cfg.dirs()...)
	}
	return h
}

func (c *SessionConfig) dirs() []string { return append([]string{c.Dir}, c.AdditionalDirs...) }

// begin admits work that wait is to wait for. It ends with work.Done.
func (h *hosted) begin(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil || h.life.Err() != nil {
		return acp.ErrRequestCancelled
	}
	h.work.Add(1)
	return nil
}

// end refuses new work and starts to end the terminals. It does not wait.
func (h *hosted) end() {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.finish()
	}
}

// wait follows end, and returns what could not be ended. When ctx ends, the
// terminals are killed.
func (h *hosted) wait(ctx context.Context) error {
	if h == nil {
		return nil
	}
	defer context.AfterFunc(ctx, h.hurry)()
	h.work.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.left
}

// serveHosted reports whether the request is for files or terminals that are
// offered.
func (a *Agent) serveHosted(r *rpc.Request, params []byte) bool {
	return a.opts.Files != nil && a.serveFiles(r, params) || a.opts.Terminals != nil && a.serveTerminals(r, params)
}

// host serves a request of the session with that id. Outside a turn there is
// no turn to end with, even if the last one was cancelled.
func (a *Agent) host(r *rpc.Request, id acp.SessionID, life lifetime, handle func(context.Context, *Session) (any, error)) {
	s := a.session(id)
	if s == nil {
		r.Reply(nil, invalidParams(fmt.Sprintf("session %.100q is not open", id)))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn == nil && s.err == nil {
		life = endsWithSession
	}
	s.serveLocked(r, life, func(ctx context.Context) (any, error) {
		result, err := handle(ctx, s)
		return result, a.refusal(err)
	})
}

// refusal keeps credentials, such as a hook may quote, out of an answer.
func (a *Agent) refusal(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	reply := *rpc.WireError(err) // a copy: the hook's error may be shared
	a.redactReply(&reply)
	return &reply
}

// replyBulky builds a large answer only when there is room for it, and keeps
// the room until the agent has taken the answer.
func (a *Agent) replyBulky(ctx context.Context, r *rpc.Request, build func() (any, error)) error {
	select {
	case a.bulky <- struct{}{}:
		defer func() { <-a.bulky }()
	case <-ctx.Done():
		return ctx.Err()
	}
	result, err := build()
	if err == nil {
		r.Reply(result, nil)
		_ = a.rpc.Flush(context.Background()) // ends with the connection
	}
	return err
}
