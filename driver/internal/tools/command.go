package tools

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// maxOutput is the most output that a call keeps.
const maxOutput = 1 << 20

// Terminals returns the command line and the output so far of a terminal that we
// host. It reports false for any other id.
type Terminals func(acp.TerminalID) (line string, out ext.Output, ok bool)

// An outputSource is a way in which output arrives. Agents often use several for
// the same text, so a call takes it from the highest that it has seen.
type outputSource int

const (
	fromContent outputSource = iota
	fromRawOutput
	fromMeta
	fromHost
)

// commandState is what a call needs to keep its command's fields up to date.
type commandState struct {
	isCommand bool
	line      string // as the agent's own terminal gave it
	source    outputSource
	terminal  acp.TerminalID // the hosted one, if any
	// kept ends with Output. It is only appended to or replaced, so the Output of
	// an earlier copy of the call stays valid.
	kept *strings.Builder
}

func (c *trackedCall) resetCommand() {
	c.Command, c.Output, c.OutputTruncated, c.ExitCode, c.commandState = "", "", false, nil, commandState{}
}

func (c *trackedCall) commandSize() int {
	if c.kept == nil {
		return len(c.Command) + len(c.line)
	}
	return len(c.Command) + len(c.line) + c.kept.Cap()
}

// readCommand takes what m, which has just been applied, says about a command.
func (c *trackedCall) readCommand(m Message, limit int) {
	u, was := m.Fields, c.isCommand
	streamed, hasTerminal := ext.TerminalMeta(u.Meta)
	if c.readTerminal(m, limit) {
		return
	}
	if c.isCommand = was || hasTerminal || c.Kind == acp.ToolExecute; !c.isCommand {
		return
	}
	if c.line = cmp.Or(streamed.Command, c.line); !was || u.RawInput != nil || u.Title != nil || streamed.Command != "" {
		if c.Command = cmp.Or(ext.CommandLine(c.RawInput), c.line); c.RawInput == nil && m.TitleIsCommand {
			c.Command = c.Title
		}
	}
	// Until a command runs, its content describes it.
	describes := m.Source != Update || c.Status == acp.ToolPending && (u.Title != nil || u.RawInput != nil)
	if u.Content != nil && (!describes || !c.isOpen()) {
		c.take(fromContent, ext.ContentOutput(u.Content, c.RawInput), limit)
	}
	if u.RawOutput != nil {
		c.take(fromRawOutput, ext.RawOutput(u.RawOutput, c.Status == acp.ToolFailed), limit)
	}
	c.take(fromMeta, streamed, limit)
}

// readTerminal reports whether the call shows a terminal that we host. What we ran
// then takes the place of all that the agent says.
func (c *trackedCall) readTerminal(m Message, limit int) bool {
	if m.Terminals == nil {
		return false
	}
	for _, item := range m.Fields.Content {
		if shown, ok := item.(*acp.Terminal); ok && c.takeTerminal(shown.TerminalID, m.Terminals, limit) {
			return true
		}
	}
	if c.terminal != "" && m.Fields.Status != "" {
		c.takeTerminal(c.terminal, m.Terminals, limit)
	}
	return c.terminal != ""
}

func (c *trackedCall) takeTerminal(id acp.TerminalID, terminals Terminals, limit int) bool {
	line, out, ok := terminals(id)
	if ok {
		c.terminal, c.Command, c.ExitCode = id, line, nil
		c.take(fromHost, out, limit)
	}
	return ok
}

// take keeps the end of the output, within maxOutput and a share of limit.
func (c *trackedCall) take(source outputSource, out ext.Output, limit int) {
	c.ExitCode = cmp.Or(out.ExitCode, c.ExitCode)
	if !out.HasText || source < c.source || out.Appends && out.Text == "" {
		return
	}
	if source > c.source || !out.Appends || c.kept == nil {
		c.source, c.kept, c.Output, c.OutputTruncated = source, new(strings.Builder), "", false
	}
	keep := min(maxOutput, limit/8)
	c.OutputTruncated = c.OutputTruncated || out.Truncated || len(c.Output)+len(out.Text) > keep
	if c.kept.Len()+len(out.Text) > 2*keep {
		c.kept = new(strings.Builder)
		c.kept.WriteString(lastBytes(c.Output, max(0, keep-len(out.Text))))
	}
	c.kept.WriteString(lastBytes(out.Text, keep))
	c.Output = lastBytes(c.kept.String(), keep)
}

// lastBytes returns the whole characters among the last n bytes of s.
func lastBytes(s string, n int) string {
	s = s[max(0, len(s)-n):]
	for s != "" && !utf8.RuneStart(s[0]) {
		s = s[1:]
	}
	return s
}

// ReadTerminals brings the turn's calls up to date with the hosted terminals that
// were still running when last read. Past limit bytes it marks them as truncated.
func (t *Tracker) ReadTerminals(terminals Terminals, limit int) {
	for _, c := range slices.Backward(t.order) {
		if !c.inTurn || c.terminal == "" || c.ExitCode != nil {
			continue
		}
		if t.bytes > limit || !c.takeTerminal(c.terminal, terminals, limit) {
			c.OutputTruncated = true
		}
		t.recount(c)
	}
}
