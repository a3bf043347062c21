package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// Cancelling is the activity while a cancelled turn ends.
const Cancelling = "cancelling (Ctrl-C again kills the agent)"

// Config says what a [Progress] shows.
type Config struct {
	Console *console.Console
	// Audit is the log whose OnVerdict is [Progress.Verdict].
	Audit *audit.Log
	// RefusalReason is shown beside each refusal.
	RefusalReason string
	// NoStatus keeps the rows at the bottom of a terminal empty.
	NoStatus bool
	// NoReply leaves stdout to the caller.
	NoReply bool
	// Settles says that turns wait for late text.
	Settles bool
}

// Progress shows a session's updates to people as they come.
type Progress struct {
	cfg     Config
	console *console.Console
	live    bool

	mu       sync.Mutex
	activity string
	open     []*acp.ToolCall
	ended    []acp.ToolCallID // the latest
	refused  []acp.ToolCallID // the latest
	plan     []acp.PlanEntry
	prompted bool
	mode     string // the latest that the user has been told of
	unknown  string // the first unknown kind of update, quoted
	hinted   map[string]bool
}

// NewProgress returns a Progress that has shown nothing yet.
func NewProgress(cfg Config) *Progress {
	return &Progress{cfg: cfg, console: cfg.Console, live: !cfg.NoStatus && cfg.Console.Live(), hinted: map[string]bool{}}
}

// Update is the session's OnUpdate.
func (p *Progress) Update(n driver.SessionUpdate) {
	if n.Replayed {
		return
	}
	failure := p.awaitEvents(n)
	defer p.console.Pace()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prompted = p.prompted || n.Turn != nil
	switch u := n.Update.(type) {
	case *acp.AgentMessageChunk:
		if n.StartsMessage {
			p.console.EndReply()
		}
		p.chunk(u.Content, n.Turn != nil)
	case *acp.AgentThoughtChunk:
		if p.console.Watched() {
			p.console.Aside(acp.TextOf(u.Content))
		}
	case *acp.ToolCall:
		p.console.EndReply()
		p.tool(&acp.ToolCallUpdate{ToolCallID: u.ToolCallID, Title: &u.Title, Name: &u.Name, Status: u.Status}, true, failure)
	case *acp.ToolCallUpdate:
		p.tool(u, false, failure)
	case *acp.Plan:
		p.showPlan(u.Entries)
	case *acp.CurrentModeUpdate:
		if mode := string(u.CurrentModeID); mode != p.mode {
			p.mode = mode
			p.console.Note(console.Line{Mark: "mode: ", MarkStyle: console.Dim, Text: plain.Line(mode)})
		}
	case *acp.Notice:
		p.console.Note(console.Line{Mark: "notice: ", MarkStyle: console.Yellow, Text: strings.TrimSpace(plain.Strip(u.Title + "\n" + u.Description))})
	case *acp.UnknownUpdate:
		// The driver warns of one with an Err. The two kinds of ACP v2 have nothing to show.
		if u.Err == nil && u.Kind != "state_update" && u.Kind != "cursor_update" && !strings.HasPrefix(string(u.Kind), "_") {
			p.unknown = cmp.Or(p.unknown, fmt.Sprintf("%.100q", u.Kind))
			p.hint("Updates of unknown kinds, such as " + p.unknown + ", are not shown; --format json shows them.")
		}
	}
}

func (p *Progress) chunk(content acp.ContentBlock, inTurn bool) {
	switch content := content.(type) {
	case *acp.TextContent:
		if inTurn {
			if !p.cfg.NoReply {
				p.console.Reply(content.Text)
			}
			return
		}
		if p.prompted && p.cfg.Settles {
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
func (p *Progress) hint(text string) {
	if !p.hinted[text] {
		p.hinted[text] = true
		p.console.Note(console.Line{Text: text, TextStyle: console.Dim})
	}
}

// showPlan shows a new plan whole, and of the same plan the entries that changed.
func (p *Progress) showPlan(plan []acp.PlanEntry) {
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

// ExpectMode keeps the agent's notice of a mode that the user chose from being shown.
func (p *Progress) ExpectMode(mode string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = mode
}

// SetActivity says what is being waited for, on a terminal.
func (p *Progress) SetActivity(activity string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity = activity
	if activity == Cancelling && p.live {
		p.console.Note()
	}
	p.showStatus()
}

// EndTurn finishes the reply, and names the calls that never ended.
func (p *Progress) EndTurn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := slices.DeleteFunc(p.open, func(c *acp.ToolCall) bool { return slices.Contains(p.refused, c.ToolCallID) })
	p.open, p.refused, p.activity = nil, nil, ""
	p.showStatus()
	p.console.EndReply()
	for _, call := range open {
		p.console.Note(console.Line{Mark: "- ", MarkStyle: console.Yellow, Text: titleOf(call) + " (not finished)"})
	}
}

func (p *Progress) showStatus() {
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
