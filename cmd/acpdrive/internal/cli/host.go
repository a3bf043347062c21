package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// host applies --permissions to hosted files and terminals. What it forbids
// is still offered, and then refused: an agent that is offered nothing does
// the work by itself.
type host struct {
	*app
	permissions string
	// What the user has allowed for the rest of the run.
	allWrites, allCommands atomic.Bool
}

func (h *host) checkFile(ctx context.Context, r driver.FileRequest) error {
	switch {
	case r.Write:
		content := []acp.ToolCallContent{&acp.Diff{NewText: r.Content}}
		return h.check(ctx, &h.allWrites, "every write in this run", acp.ToolCall{Title: "Write " + r.Path, Kind: acp.ToolEdit, Content: content})
	case h.permissions == permitNothing:
		return h.refuse("Read " + r.Path)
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
	return h.check(ctx, &h.allCommands, "every command in this run", acp.ToolCall{Title: "Run " + line, Kind: acp.ToolExecute, Content: content})
}

// check decides a write or a command. always names what granted stands for.
func (h *host) check(ctx context.Context, granted *atomic.Bool, always string, call acp.ToolCall) error {
	if h.permissions == permitAll || granted.Load() {
		return nil
	}
	if h.permissions != permitAsk {
		return h.refuse(call.Title)
	}
	decision, err := h.ask(ctx, driver.PermissionRequest{
		ToolCall: driver.ToolCall{ToolCall: call},
		Options:  []acp.PermissionOption{{Kind: acp.AllowOnce}, {Kind: acp.AllowAlways, Name: always}, {Kind: acp.RejectOnce}},
	})
	if err != nil {
		return err
	}
	if !decision.Allows() {
		return h.refuse(call.Title)
	}
	if decision.Kind == acp.AllowAlways {
		granted.Store(true)
	}
	h.console.Note(allowedLine(call.Title))
	return nil
}

func (h *host) refuse(title string) error {
	h.console.Note(refusedLine(title, h.permissions))
	h.console.Pace()
	if h.permissions == permitAsk {
		return errors.New("refused by the user")
	}
	return fmt.Errorf("refused by the user's policy, which is %s", h.permissions)
}

func allowedLine(title string) console.Line {
	return console.Line{Mark: "allowed: ", MarkStyle: console.Green, Text: plain.Line(title)}
}

func refusedLine(title, permissions string) console.Line {
	if permissions != permitAsk {
		title += " (--permissions " + permissions + ")"
	}
	return console.Line{Mark: "refused: ", MarkStyle: console.Yellow, Text: plain.Line(title)}
}
