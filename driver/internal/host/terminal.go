package host

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
	"github.com/acpdrive/acpdrive/driver/internal/terminal"
	"github.com/acpdrive/acpdrive/teardown"
)

// maxVariables bounds the environment that a request may ask for.
const maxVariables = 1024

// A Terminal is a command that the agent has asked for.
type Terminal struct {
	*terminal.Terminal
	// Command and Args are as the agent asked for them.
	Command string
	Args    []string

	id   acp.TerminalID
	stop context.CancelFunc // begins its teardown
	gone chan struct{}
	err  error // what could not be ended; set before gone is closed
}

// Kill begins the teardown and waits for it. If ctx ends, the teardown goes on.
func (t *Terminal) Kill(ctx context.Context) error {
	t.stop()
	select {
	case <-t.gone:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WaitForExit answers terminal/wait_for_exit.
func (t *Terminal) WaitForExit(ctx context.Context) (*acp.TerminalExitStatus, error) {
	select {
	case <-t.Exited():
		return wireExit(t.ExitStatus()), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// BuildOutput is the [Builder] of the answer to terminal/output.
func (t *Terminal) BuildOutput() (any, error) {
	text, truncated, exit := t.Output()
	return &acp.TerminalOutputResponse{Output: text, Truncated: truncated, ExitStatus: wireExit(exit)}, nil
}

func wireExit(exit *teardown.ExitStatus) *acp.TerminalExitStatus {
	if exit == nil {
		return nil
	}
	status := &acp.TerminalExitStatus{Signal: exit.Signal}
	if exit.Code >= 0 {
		status.ExitCode = new(int64(exit.Code))
	}
	return status
}

// Terminal returns a terminal that has not been released, or nil.
func (h *Host) Terminal(id acp.TerminalID) *Terminal { return h.terminals.get(id) }

// Release is Terminal, and also invalidates the id and begins the teardown.
func (h *Host) Release(id acp.TerminalID) *Terminal { return h.terminals.release(id) }

// Shown is Terminal, but also finds the last few that were released.
func (h *Host) Shown(id acp.TerminalID) *Terminal { return h.terminals.shown(id) }

// CreateTerminal serves terminal/create.
func (h *Host) CreateTerminal(ctx context.Context, asked *acp.CreateTerminalRequest) (*acp.CreateTerminalResponse, error) {
	if err := h.checkTerminalRequest(asked); err != nil {
		return nil, err
	}
	limit := h.cfg.MaxOutputBytes
	if asked.OutputByteLimit != nil {
		limit = int(min(*asked.OutputByteLimit, int64(limit)))
	}
	t, err := h.terminals.add(ctx, h.cfg.MaxTerminals, func() (*Terminal, error) {
		cmd, err := h.cfg.Command(ctx, asked)
		if err != nil {
			return nil, err
		}
		t, err := h.start(ctx, cmd, limit)
		if err == nil {
			t.Command, t.Args = asked.Command, asked.Args
		}
		return t, err
	}, h.cfg.MadeRoom)
	if err != nil {
		return nil, err
	}
	return &acp.CreateTerminalResponse{TerminalID: t.id}, nil
}

func (h *Host) checkTerminalRequest(asked *acp.CreateTerminalRequest) error {
	isAbs := filepath.IsAbs
	if h.cfg.Mounts != nil {
		isAbs = mounts.IsAbs
	}
	switch {
	case strings.TrimSpace(asked.Command) == "":
		return invalidParams("command is empty")
	case asked.OutputByteLimit != nil && *asked.OutputByteLimit < 0:
		return invalidParams("outputByteLimit must not be negative")
	case asked.Cwd != "" && !isAbs(asked.Cwd):
		return invalidParams("cwd %.1000q is not absolute", asked.Cwd)
	case len(asked.Env) > maxVariables:
		return invalidParams("env has over %d variables", maxVariables)
	case slices.ContainsFunc(asked.Env, func(v acp.EnvVariable) bool { return v.Name == "" || strings.ContainsAny(v.Name, "=\x00") }):
		return invalidParams(`a name in env is empty, or holds "=" or NUL`)
	}
	return nil
}

// start leaves a goroutine that ends the terminal when asked to, or with the
// host, even if that ends during the start.
func (h *Host) start(ctx context.Context, cmd teardown.Command, limit int) (t *Terminal, err error) {
	if err := h.begin(ctx); err != nil {
		return nil, err
	}
	defer h.work.Done()
	t = &Terminal{id: acp.TerminalID("term-" + rand.Text()), gone: make(chan struct{})}
	if t.Terminal, err = terminal.Start(cmd, &h.cfg.Teardown, limit); err != nil {
		return nil, err
	}
	var life context.Context
	life, t.stop = context.WithCancel(h.life)
	h.work.Go(func() {
		defer close(t.gone)
		defer context.AfterFunc(h.cfg.Force, h.forceNow)()
		<-life.Done()
		var report teardown.Report
		var left error
		if report, t.err = t.Stop(h.force); t.err != nil {
			left = fmt.Errorf("terminal %s: %w", t.id, t.err)
		}
		h.left.AddError(left)
		h.cfg.Ended(report, left)
	})
	return t, nil
}
