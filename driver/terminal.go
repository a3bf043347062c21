package driver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/teardown"
)

// Terminals lets the agent run commands as children of this process. A command
// has no input, and its output and standard error are one stream. It and all
// that it starts are ended as [Options.Teardown] says, when the agent kills or
// releases the terminal or when the session ends. Until then, what the command
// left in the background runs on, also after a turn is cancelled.
//
// This is not a sandbox: a command may run anywhere and do whatever this
// process can, unless Prepare wraps it in one.
type Terminals struct {
	// Env derives a command's environment from the agent's own, so what
	// [Command.Env] withholds stays withheld unless it is set here. The
	// variables that the agent asks for come last. After [Connect], this
	// process's environment stands for the agent's.
	Env Env
	// Prepare, if set, may change the request's Command, or refuse it with an
	// error, whose text the agent is told; an [*acp.Error] keeps its code.
	// Calls run concurrently and may wait; the context ends when the turn is
	// cancelled or the session ends.
	Prepare func(context.Context, *TerminalRequest) error
	// MaxOutputBytes is the most output kept of one command, whatever the
	// agent asks for. The oldest goes first. Zero means 1 MiB.
	MaxOutputBytes int
	// MaxPerSession is how many terminals a session may have that it has not
	// released. Zero means 64.
	MaxPerSession int
}

// A TerminalRequest is the agent's wish to run a command.
type TerminalRequest struct {
	Session *Session
	// Command is what will run. A command that came without arguments and
	// names no program is a line for /bin/sh, or cmd.exe on Windows, and is the
	// last of Args. Env.Set is not nil, and SysProcAttr is the agent's.
	Command Command
	// Asked is the request as it came, to show or to judge. Changing it has no
	// effect.
	Asked acp.CreateTerminalRequest
}

// TerminalOutput is what a terminal shows at one moment.
type TerminalOutput struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	// Text is valid UTF-8, and may hold control sequences.
	Text string
	// Truncated says that earlier output was dropped.
	Truncated bool
	// Exit is nil while the command runs.
	Exit *teardown.ExitStatus
}

// TerminalOutput returns the output so far of the terminal that an
// [acp.Terminal] in a tool call stands for. It reports false for an id that is
// unknown, or was released before the session's last 16. It also works once
// the session has ended.
func (s *Session) TerminalOutput(id acp.TerminalID) (out TerminalOutput, ok bool) {
	if s.hosted == nil {
		return out, false
	}
	t := s.hosted.terminals.shown(id)
	if t != nil {
		out.Text, out.Truncated, out.Exit = t.Output()
	}
	return out, t != nil
}

func (t *Terminals) maxOutputBytes() int { return cmp.Or(max(t.MaxOutputBytes, 0), 1<<20) }
func (t *Terminals) maxPerSession() int  { return cmp.Or(max(t.MaxPerSession, 0), 64) }

func (a *Agent) serveTerminals(r *rpc.Request, params []byte) bool {
	switch r.Method {
	case acp.MethodTerminalCreate:
		if asked, ok := decodeParams[acp.CreateTerminalRequest](r, params); ok {
			a.host(r, asked.SessionID, endsWithTurn, func(ctx context.Context, s *Session) (any, error) {
				id, err := s.createTerminal(ctx, asked)
				return &acp.CreateTerminalResponse{TerminalID: id}, err
			})
		}
	case acp.MethodTerminalOutput:
		a.serveTerminal(r, params, func(ctx context.Context, t *hostedTerminal) (any, error) {
			return nil, a.replyBulky(ctx, r, func() (any, error) {
				text, truncated, exit := t.Output()
				return &acp.TerminalOutputResponse{Output: text, Truncated: truncated, ExitStatus: wireExit(exit)}, nil
			})
		})
	case acp.MethodTerminalWaitForExit:
		a.serveTerminal(r, params, func(ctx context.Context, t *hostedTerminal) (any, error) {
			select {
			case <-t.Exited():
				return wireExit(t.ExitStatus()), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
	case acp.MethodTerminalKill, acp.MethodTerminalRelease:
		a.serveTerminal(r, params, func(ctx context.Context, t *hostedTerminal) (any, error) {
			return &acp.KillTerminalResponse{}, t.kill(ctx) // both answers are empty
		})
	default:
		return false
	}
	return true
}

// serveTerminal finds the terminal on the reader, so that a request which came
// before a release still works, and none that came after it does.
func (a *Agent) serveTerminal(r *rpc.Request, params []byte, handle func(context.Context, *hostedTerminal) (any, error)) {
	asked, ok := decodeParams[acp.TerminalOutputRequest](r, params) // all four have these fields
	if !ok {
		return
	}
	var t *hostedTerminal
	if s := a.session(asked.SessionID); s != nil && r.Method == acp.MethodTerminalRelease {
		t = s.hosted.terminals.release(asked.TerminalID)
	} else if s != nil {
		t = s.hosted.terminals.get(asked.TerminalID)
	}
	if t == nil {
		r.Reply(nil, &acp.Error{Code: acp.CodeResourceNotFound, Message: fmt.Sprintf("Resource not found: terminal %.100q", asked.TerminalID)})
		return
	}
	a.host(r, asked.SessionID, endsWithSession, func(ctx context.Context, _ *Session) (any, error) { return handle(ctx, t) })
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
