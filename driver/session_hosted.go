package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/host"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
	"github.com/acpdrive/acpdrive/driver/internal/terminal"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/teardown"
)

// This file connects a session to package host, which does the work.

// newHost returns nil if neither files nor terminals are offered.
func (s *Session) newHost() *host.Host {
	a := s.agent
	if a.opts.Files == nil && a.opts.Terminals == nil {
		return nil
	}
	cfg := host.Config{Mounts: a.mounts}
	if f := a.opts.Files; f != nil {
		cfg.Dirs, cfg.MaxFileBytes = s.markedDirs(), f.MaxBytes
		// Gemini CLI reads each file before it creates it, and gives up on any
		// error: it looks for "Resource not found" in String(error), which is
		// always "[object Object]". It writes only after empty text.
		cfg.MissingIsEmpty = a.Info().Name == "gemini-cli"
		if f.Check != nil {
			cfg.Check = func(ctx context.Context, path string, write bool, content string) error {
				return known(f.Check(ctx, FileRequest{Session: s, Path: path, Write: write, Content: content}))
			}
		}
		cfg.Check = confineFiles(a.link.confinement(), cfg.Dirs, cfg.Check)
	}
	if t := a.opts.Terminals; t != nil {
		cfg.MaxOutputBytes, cfg.MaxTerminals = t.MaxOutputBytes, t.MaxPerSession
		cfg.Ended = a.terminals.Add
		cfg.MadeRoom = func(id acp.TerminalID) {
			a.warn(s, WarningTerminalEnded, "ended what a finished command had left running, to make room for a new terminal", string(id))
		}
		cfg.Command, cfg.Teardown, cfg.Force = s.terminalCommand, a.teardownOptions(s), a.force
	}
	return host.New(cfg)
}

// terminalCommand returns what to run for a request, after Terminals.Prepare.
func (s *Session) terminalCommand(ctx context.Context, asked *acp.CreateTerminalRequest) (_ teardown.Command, err error) {
	a := s.agent
	var own Command
	if a.link.cmd != nil {
		own = *a.link.cmd
	}
	r := &TerminalRequest{Session: s, Asked: *asked}
	cmd := &r.Command
	local, unfit := s.localCommand(*asked)
	*cmd = Command{Dir: local.Cwd, Env: a.opts.Terminals.Env.after(own.Env), SysProcAttr: own.SysProcAttr, Confine: a.link.confinement()}
	for _, v := range local.Env {
		cmd.Env.set(v.Name, v.Value)
	}
	lookup := terminal.Lookup{Dir: cmd.Dir, Path: cmd.Env.get("PATH"), Shell: a.opts.Terminals.Shell}
	program, args, missing := lookup.Program(local.Command, local.Args)
	cmd.Path, cmd.Args = program, args
	err = s.addTerminalSecrets(cmd.Env)
	if prepare := a.opts.Terminals.Prepare; prepare != nil && err == nil {
		refusal := known(prepare(ctx, r))
		err = cmp.Or(s.addTerminalSecrets(cmd.Env), refusal) // the refusal may quote what did not fit
	}
	switch {
	case err != nil:
	case a.mounts != nil && strings.HasPrefix(cmd.Dir, mounts.Prefix):
		err = invalidParams(fmt.Sprintf("cwd %.1000q: %v", strings.TrimPrefix(cmd.Dir, mounts.Prefix), mounts.ErrOutside))
	case cmd.Path != program: // Prepare runs it another way
	case unfit != nil:
		err = invalidParams(unfit.Error())
	case missing:
		err = fmt.Errorf("start %.1000q: executable file not found in the command's PATH", program)
	}
	run := cmd.forTeardown()
	run.Within = a.link.tree()
	return run, err
}

func (a *Agent) serveRead(r *rpc.Request, asked *acp.ReadTextFileRequest) {
	a.serveHosted(r, asked.SessionID, endsWithTurn, func(ctx context.Context, h *host.Host) (any, error) {
		build, err := h.ReadFile(ctx, asked)
		if err != nil {
			return nil, err
		}
		return nil, r.ReplyLarge(ctx, build)
	})
}

func (a *Agent) serveWrite(r *rpc.Request, params []byte) {
	if a.opts.Files.ReadOnly {
		r.Reply(nil, &acp.Error{Code: acp.CodeMethodNotFound, Message: "files are read-only"})
	} else if !utf8.Valid(params) { // decoding would replace the bytes
		r.Reply(nil, invalidParams(workspace.ErrNotText.Error()))
	} else if asked, ok := decodeParams[acp.WriteTextFileRequest](r, params); ok {
		place := a.writes.Join()
		a.serveHosted(r, asked.SessionID, endsWithTurn, func(ctx context.Context, h *host.Host) (any, error) {
			defer place.Leave()
			return &acp.WriteTextFileResponse{}, h.WriteFile(ctx, asked, place)
		})
		if !r.Owed() { // it was refused or cancelled, so the handler may never run
			place.Leave()
		}
	}
}

func (a *Agent) serveCreateTerminal(r *rpc.Request, asked *acp.CreateTerminalRequest) {
	a.serveHosted(r, asked.SessionID, endsWithTurn, func(ctx context.Context, h *host.Host) (any, error) {
		return h.CreateTerminal(ctx, asked)
	})
}

// serveTerminal serves the four requests about an existing terminal, which have
// the same fields. It finds the terminal on the reader, so that a request which
// came before a release still works, and none that came after it does.
func (a *Agent) serveTerminal(r *rpc.Request, asked *acp.TerminalOutputRequest) {
	var t *host.Terminal
	if s := a.session(asked.SessionID); s != nil && r.Method == acp.MethodTerminalRelease {
		t = s.host.Release(asked.TerminalID)
	} else if s != nil {
		t = s.host.Terminal(asked.TerminalID)
	}
	if t == nil {
		r.Reply(nil, &acp.Error{Code: acp.CodeResourceNotFound, Message: fmt.Sprintf("Resource not found: terminal %.100q", asked.TerminalID)})
		return
	}
	a.serveHosted(r, asked.SessionID, endsWithSession, func(ctx context.Context, _ *host.Host) (any, error) {
		switch r.Method {
		case acp.MethodTerminalOutput:
			return nil, r.ReplyLarge(ctx, t.BuildOutput)
		case acp.MethodTerminalWaitForExit:
			return t.WaitForExit(ctx)
		}
		return &acp.KillTerminalResponse{}, t.Kill(ctx) // the answer to a release is empty too
	})
}

// serveHosted serves a request of the session with that id. A request that comes
// between turns lasts until the session ends, even if the last turn was cancelled.
func (a *Agent) serveHosted(r *rpc.Request, id acp.SessionID, life lifetime, handle func(context.Context, *host.Host) (any, error)) {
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
	s.serveLocked(r, pendingRequest{life: life}, func(ctx context.Context) (any, error) {
		result, err := handle(ctx, s.host)
		if _, told := errors.AsType[knownRefusal](err); told {
			return nil, known(a.redactRefusal(err))
		}
		return result, a.redactRefusal(err)
	})
}
