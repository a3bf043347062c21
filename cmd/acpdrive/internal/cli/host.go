package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// host applies --permissions to hosted files and terminals. What it forbids
// is still offered, and then refused: an agent that is offered nothing does
// the work by itself.
type host struct {
	*app
	*permissionFlags
	audit *audit.Log
	// What the user has allowed for the rest of the run.
	allWrites, allCommands atomic.Bool
}

func (h *host) checkFile(ctx context.Context, r driver.FileRequest) error {
	call := driver.ToolCall{ToolCall: acp.ToolCall{Title: "Read " + r.Path, Kind: acp.ToolRead, Locations: []acp.ToolCallLocation{{Path: r.Path}}}}
	switch {
	case r.Write:
		// With no old text, the question shows what the file holds now.
		call.Title, call.Kind, call.Content = "Write "+r.Path, acp.ToolEdit, []acp.ToolCallContent{&acp.Diff{Path: r.Path, NewText: r.Content}}
		return h.check(ctx, r.Session, &h.allWrites, "every write in this run", &call)
	case h.policy() == permitNothing:
		return h.refuse(r.Session, &call)
	}
	return nil
}

func (h *host) checkCommand(ctx context.Context, r *driver.TerminalRequest) error {
	details := "in " + r.Command.Dir
	for _, v := range r.Asked.Env {
		details += "\nwith " + plain.Line(v.Name+"="+v.Value)
	}
	line := r.Asked.Command
	if len(r.Asked.Args) > 0 {
		line = shellWords(append([]string{line}, r.Asked.Args...)...)
	}
	content := []acp.ToolCallContent{&acp.Content{Content: driver.Text(details)}}
	call := driver.ToolCall{ToolCall: acp.ToolCall{Title: "Run " + line, Kind: acp.ToolExecute, Content: content}, Command: line}
	return h.check(ctx, r.Session, &h.allCommands, "every command in this run", &call)
}

// check decides a write or a command. granted is set once the user has allowed
// all of its kind, and always describes that choice to them.
func (h *host) check(ctx context.Context, s *driver.Session, granted *atomic.Bool, always string, call *driver.ToolCall) error {
	if h.policy() == permitAll || granted.Load() {
		return nil
	}
	if h.policy() != permitAsk {
		return h.refuse(s, call)
	}
	decision, err := view.Ask(h.console)(ctx, driver.PermissionRequest{
		ToolCall: *call,
		Options:  []acp.PermissionOption{{Kind: acp.AllowOnce}, {Kind: acp.AllowAlways, Name: always}, {Kind: acp.RejectOnce}},
	})
	if err != nil {
		return err
	}
	if !decision.Allows() {
		return h.refuse(s, call)
	}
	if decision.Kind == acp.AllowAlways {
		granted.Store(true)
	}
	h.console.Note(view.VerdictLines(h.audit.Summarize(call), audit.Allowed, "")...)
	return nil
}

func (h *host) refuse(s *driver.Session, call *driver.ToolCall) error {
	h.audit.RefuseHosted(s, call)
	h.console.Note(view.VerdictLines(h.audit.Summarize(call), audit.Refused, h.refusalReason())...)
	h.console.Pace()
	if h.policy() == permitAsk {
		return errors.New("refused by the user")
	}
	return fmt.Errorf("refused by the user's policy, which is %s", h.policy())
}
