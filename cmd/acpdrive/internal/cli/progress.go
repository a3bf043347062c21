package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

const (
	cancelling = "cancelling (Ctrl-C again kills the agent)"
	// maxOpenCalls bounds the calls that are followed from start to end, and
	// those that are remembered afterwards.
	maxOpenCalls = 256
)

// progress shows a session's updates and events to people.
type progress struct {
	console     *console.Console
	permissions string
	live        bool
	settles     bool // --settle was given

	mu       sync.Mutex
	activity string
	open     []*acp.ToolCall
	ended    []acp.ToolCallID // the latest
	plan     []acp.PlanEntry
	prompted bool
	hinted   map[string]bool
}

func newProgress(c *console.Console, permissions string, text bool) *progress {
	return &progress{
		console: c, permissions: cmp.Or(permissions, permitReading), live: text && c.Live(),
		hinted: map[string]bool{},
	}
}

// update is the session's OnUpdate.
func (p *progress) update(n driver.SessionUpdate) {
	if n.Replayed {
		return
	}
	defer p.console.Pace()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prompted = p.prompted || n.Turn != nil
	switch u := n.Update.(type) {
	case *acp.AgentMessageChunk:
		p.message(u.Content, n.Turn != nil)
	case *acp.AgentThoughtChunk:
		if p.console.Watched() {
			p.console.Aside(acp.TextOf(u.Content))
		}
	case *acp.ToolCall:
		p.tool(&acp.ToolCallUpdate{ToolCallID: u.ToolCallID, Title: &u.Title, Name: &u.Name, Status: u.Status}, true)
	case *acp.ToolCallUpdate:
		p.tool(u, false)
	case *acp.Plan:
		p.replan(u.Entries)
	case *acp.CurrentModeUpdate:
		p.console.Note(console.Line{Mark: "mode: ", MarkStyle: console.Dim, Text: plain.Line(string(u.CurrentModeID))})
	case *acp.Notice:
		p.console.Note(console.Line{Mark: "notice: ", MarkStyle: console.Yellow, Text: strings.TrimSpace(plain.Strip(u.Title + "\n" + u.Description))})
	}
}

func (p *progress) message(content acp.ContentBlock, inTurn bool) {
	switch content := content.(type) {
	case *acp.TextContent:
		if inTurn {
			p.console.Reply(content.Text)
			return
		}
		if p.prompted && p.settles {
			p.hint("Text came after the turn had settled, and is not in the reply.")
		} else if p.prompted {
			p.hint("Text came after the turn had ended; --settle 1s would keep it in the reply.")
		}
		p.console.Aside(content.Text)
	case *acp.ResourceLink:
		p.console.Note(console.Line{Mark: "link: ", MarkStyle: console.Dim, Text: plain.Line(content.URI)})
	default:
		p.hint("The reply holds more than text; --format json shows all of it.")
	}
}

// hint gives a piece of advice, once.
func (p *progress) hint(text string) {
	if !p.hinted[text] {
		p.hinted[text] = true
		p.console.Note(console.Line{Text: text, TextStyle: console.Dim})
	}
}

// tool shows a call when it opens and when it ends. On a terminal the second
// takes the place of the first.
func (p *progress) tool(u *acp.ToolCallUpdate, announced bool) {
	i := slices.IndexFunc(p.open, func(c *acp.ToolCall) bool { return c.ToolCallID == u.ToolCallID })
	call := &acp.ToolCall{}
	if i >= 0 {
		call = p.open[i]
	} else if !announced && (u.Title == nil || slices.Contains(p.ended, u.ToolCallID)) {
		return // more about a call that has ended
	}
	call.Apply(&acp.ToolCallUpdate{ToolCallID: u.ToolCallID, Title: u.Title, Name: u.Name, Status: u.Status})
	switch {
	case call.Status == acp.ToolCompleted, call.Status == acp.ToolFailed:
		p.open = slices.DeleteFunc(p.open, func(c *acp.ToolCall) bool { return c == call })
		p.ended = append(p.ended[max(0, len(p.ended)+1-maxOpenCalls):], call.ToolCallID)
		p.showStatus()
		p.console.Note(toolLine(call))
		return
	case i >= 0:
	case p.live:
		p.console.Note()
	default:
		p.console.Note(toolLine(call))
	}
	if i < 0 {
		p.open = append(p.open[max(0, len(p.open)+1-maxOpenCalls):], call)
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

// replan shows a new plan whole, and of the same plan the entries that changed.
func (p *progress) replan(plan []acp.PlanEntry) {
	same := slices.EqualFunc(plan, p.plan, func(a, b acp.PlanEntry) bool { return a.Content == b.Content })
	var lines []console.Line
	done := 0
	for i, entry := range plan {
		line := console.Line{Mark: "  [ ] ", Text: plain.Line(entry.Content)}
		switch entry.Status {
		case acp.PlanCompleted:
			line.Mark, line.MarkStyle = "  [x] ", console.Green
			done++
		case acp.PlanInProgress:
			line.Mark, line.MarkStyle = "  [>] ", console.Cyan
		}
		if !same || entry.Status != p.plan[i].Status {
			lines = append(lines, line)
		}
	}
	if p.plan = plan; len(lines) > 0 {
		heading := console.Line{Text: fmt.Sprintf("Plan: %d of %d done", done, len(plan)), TextStyle: console.Dim}
		p.console.Note(slices.Insert(lines, 0, heading)...)
	}
}

// event is the agent's OnEvent.
func (p *progress) event(e driver.Event) {
	if e.Kind == driver.EventPermission {
		p.decided(titleOf(&e.ToolCall.ToolCall), e.Option)
		p.console.Pace()
	}
}

// decided tells what became of a request. A nil option means "cancelled".
func (p *progress) decided(title string, option *acp.PermissionOption) {
	switch {
	case option == nil:
		p.console.Note(console.Line{Mark: "not allowed: ", MarkStyle: console.Yellow, Text: title})
	case driver.Choose(*option).Allows():
		p.console.Note(allowedLine(title))
	default:
		p.console.Note(refusedLine(title, p.permissions))
	}
}

// setActivity says what is being waited for, on a terminal.
func (p *progress) setActivity(activity string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity = activity
	if activity == cancelling && p.live {
		p.console.Note()
	}
	p.showStatus()
}

// endTurn finishes the reply, and names the calls that never ended.
func (p *progress) endTurn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := p.open
	p.open, p.activity = nil, ""
	p.showStatus()
	p.console.EndReply()
	for _, call := range open {
		p.console.Note(console.Line{Mark: "- ", MarkStyle: console.Yellow, Text: titleOf(call) + " (not finished)"})
	}
}

func (p *progress) showStatus() {
	if !p.live {
		return
	}
	var lines []console.Line
	for _, call := range p.open {
		lines = append(lines, toolLine(call))
	}
	if p.activity != "" {
		lines = append(lines, console.Line{Text: "… " + p.activity, TextStyle: console.Dim})
	}
	p.console.SetStatus(lines...)
}
