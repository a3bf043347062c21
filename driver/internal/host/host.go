// Package host serves one session's requests for files and terminals: it takes
// an ACP request and returns the ACP response.
package host

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/leftover"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
	"github.com/acpdrive/acpdrive/teardown"
)

// Config says what a session's agent may have.
type Config struct {
	// Dirs are the directories whose files are served. Nil serves none.
	Dirs []string
	// Mounts, unless nil, say where a remote agent's paths are here.
	Mounts *mounts.Table
	// MaxFileBytes is the most text in one read or write. Zero means 16 MiB.
	MaxFileBytes int
	// Check, if set, may refuse access to a file inside Dirs.
	Check func(ctx context.Context, path string, write bool, content string) error
	// MissingIsEmpty answers a read of a missing file with empty text.
	MissingIsEmpty bool

	// Command returns what to run for a valid request, or refuses it.
	Command func(context.Context, *acp.CreateTerminalRequest) (teardown.Command, error)
	// Teardown says how terminals are ended.
	Teardown teardown.Options
	// Ended is told how each terminal's teardown went, before Wait returns.
	Ended func(teardown.Report, error)
	// Force, once it ends, has terminals killed without the gentle steps.
	Force context.Context
	// MaxOutputBytes is the most output kept of a command. Zero means 1 MiB.
	MaxOutputBytes int
	// MaxTerminals bounds the terminals that have processes. Zero means 64.
	MaxTerminals int
	// MadeRoom is told of a finished terminal whose background processes were
	// ended to stay within MaxTerminals.
	MadeRoom func(acp.TerminalID)
}

// A Host is safe for concurrent use. End and Wait also work on nil.
type Host struct {
	cfg       Config
	files     workspace.Workspace
	terminals terminalSet

	force    context.Context // ends when terminals are to be killed at once
	forceNow context.CancelFunc
	work     sync.WaitGroup // writes and terminals; never Check or Command
	left     leftover.Log

	mu     sync.Mutex
	life   context.Context // ends with End
	finish context.CancelFunc
}

// New returns a host, which must be ended.
func New(cfg Config) *Host {
	cfg.MaxFileBytes = cmp.Or(max(cfg.MaxFileBytes, 0), 16<<20)
	cfg.MaxOutputBytes = cmp.Or(max(cfg.MaxOutputBytes, 0), 1<<20)
	cfg.MaxTerminals = cmp.Or(max(cfg.MaxTerminals, 0), 64)
	h := &Host{cfg: cfg, files: workspace.New(cfg.Dirs...)}
	h.force, h.forceNow = context.WithCancel(context.Background())
	h.life, h.finish = context.WithCancel(context.Background())
	return h
}

// A Builder makes a response that may be large. The caller chooses when, so
// that it can bound how many exist at once.
type Builder func() (any, error)

// begin registers work for Wait, unless the request or the host has ended. The
// caller must call work.Done.
func (h *Host) begin(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil || h.life.Err() != nil {
		return acp.ErrRequestCancelled
	}
	h.work.Add(1)
	return nil
}

// End refuses new work and starts to end the terminals. It does not wait.
func (h *Host) End() {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.finish()
	}
}

// Wait follows End, and returns what could not be ended. When ctx ends, the
// terminals are killed.
func (h *Host) Wait(ctx context.Context) error {
	if h == nil {
		return nil
	}
	defer context.AfterFunc(ctx, h.forceNow)()
	h.work.Wait()
	return h.left.Err()
}

func invalidParams(format string, args ...any) *acp.Error {
	return &acp.Error{Code: acp.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}
