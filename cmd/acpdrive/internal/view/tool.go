package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

const (
	// maxCalls bounds the calls that are followed from start to end, and those
	// that are remembered afterwards.
	maxCalls = 256
	// failureLines is how much of a failed call's output is shown.
	failureLines = 8
)

func appendLatest[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-maxCalls):], item)
}

func hasEnded(call *acp.ToolCall) bool {
	return call.Status == acp.ToolCompleted || call.Status == acp.ToolFailed
}

func titleOf(call *acp.ToolCall) string {
	return plain.Line(cmp.Or(call.Title, call.Name, string(call.ToolCallID)))
}

// Verdict tells what became of a request for permission.
func (p *Progress) Verdict(call audit.Call, verdict audit.Verdict) {
	defer p.console.Pace()
	p.mu.Lock()
	defer p.mu.Unlock()
	if verdict == audit.Refused {
		p.refused = appendLatest(p.refused, call.ID)
	}
	p.console.Note(VerdictLines(call, verdict, p.cfg.RefusalReason)...)
}

// awaitEvents lets the agent's events catch up with an update about a tool call.
// Its verdict is then shown first, and if it has failed, its output is known.
func (p *Progress) awaitEvents(n driver.SessionUpdate) (failure audit.Failure) {
	var id acp.ToolCallID
	var status acp.ToolCallStatus
	switch u := n.Update.(type) {
	case *acp.ToolCall:
		if id, status = u.ToolCallID, u.Status; !hasEnded(u) {
			return failure
		}
	case *acp.ToolCallUpdate:
		id, status = u.ToolCallID, u.Status
	default:
		return failure
	}
	p.cfg.Audit.AwaitVerdict(n, id)
	p.mu.Lock()
	repeated := slices.Contains(p.ended, id) && !slices.ContainsFunc(p.open, func(c *acp.ToolCall) bool { return c.ToolCallID == id })
	p.mu.Unlock()
	if status == acp.ToolFailed && !repeated {
		failure = p.cfg.Audit.TakeFailure(n, id)
	}
	return failure
}

// tool shows a call when it opens and when it ends. On a terminal the second
// takes the place of the first.
func (p *Progress) tool(u *acp.ToolCallUpdate, announced bool, failure audit.Failure) {
	i := slices.IndexFunc(p.open, func(c *acp.ToolCall) bool { return c.ToolCallID == u.ToolCallID })
	call := &acp.ToolCall{}
	if i >= 0 {
		call = p.open[i]
	} else if !announced && (u.Title == nil || slices.Contains(p.ended, u.ToolCallID)) {
		return // more about a call that has ended
	}
	call.Apply(&acp.ToolCallUpdate{ToolCallID: u.ToolCallID, Title: u.Title, Name: u.Name, Status: u.Status})
	switch {
	case hasEnded(call):
		p.open = slices.DeleteFunc(p.open, func(c *acp.ToolCall) bool { return c == call })
		p.ended = appendLatest(p.ended, call.ToolCallID)
		p.showStatus()
		p.console.Note(p.outcome(call, failure)...)
		return
	case i >= 0:
	case p.live:
		p.console.Note()
	default:
		p.console.Note(toolLine(call))
	}
	if i < 0 {
		p.open = appendLatest(p.open, call)
	}
	p.showStatus()
}

func toolLine(call *acp.ToolCall) console.Line {
	switch call.Status {
	case acp.ToolCompleted:
		return console.Line{Mark: "✓ ", MarkStyle: console.Green, Text: titleOf(call)}
	case acp.ToolFailed:
		return console.Line{Mark: "✗ ", MarkStyle: console.Red, Text: titleOf(call) + " (failed)"}
	}
	return console.Line{Mark: "▸ ", MarkStyle: console.Cyan, Text: titleOf(call)}
}

// outcome tells how a call ended. One that was refused has not gone wrong.
func (p *Progress) outcome(call *acp.ToolCall, failure audit.Failure) []console.Line {
	refused := slices.Contains(p.refused, call.ToolCallID)
	p.refused = slices.DeleteFunc(p.refused, func(id acp.ToolCallID) bool { return id == call.ToolCallID })
	lines := []console.Line{toolLine(call)}
	switch {
	case call.Status != acp.ToolFailed:
	case refused:
		lines[0] = console.Line{Mark: "- ", MarkStyle: console.Yellow, Text: titleOf(call) + " (not run)"}
	default:
		if failure.ExitCode != nil {
			lines[0].Text = fmt.Sprintf("%s (failed with exit code %d)", titleOf(call), *failure.ExitCode)
		}
		if output := LastLines(failure.Output, failureLines); output != "" {
			lines = append(lines, console.Line{Mark: indent, Text: output, TextStyle: console.Dim})
		}
	}
	return lines
}
