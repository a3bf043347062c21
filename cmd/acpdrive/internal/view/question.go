package view

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

const indent = "    "

// An answerKind is a kind of option, with our own words for it. They are shown
// beside the agent's, which need not be honest.
type answerKind struct {
	kind  acp.PermissionOptionKind
	label string
}

// answerKinds have the numbers 1 to 4 for every agent, so that a habit is safe.
// Further options of one kind are numbered from 5.
var answerKinds = []answerKind{
	{acp.AllowOnce, "allow once"},
	{acp.AllowAlways, "allow always"},
	{acp.RejectOnce, "reject"},
	{acp.RejectAlways, "reject always"},
}

// Ask returns the policy that puts each request to the user.
func Ask(c *console.Console) driver.Policy {
	return func(ctx context.Context, r driver.PermissionRequest) (driver.Decision, error) {
		q := console.Question{About: describeCall(&r.ToolCall.ToolCall, r.Session), Prompt: "  Type n or a number, then Enter: "}
		if r.Description != "" && r.ToolCall.Kind != "" { // with no call, it is the content
			q.About = append(q.About, console.Line{Mark: indent, Text: r.Description})
		}
		answers := map[string]driver.Decision{"n": driver.Reject(), "no": driver.Reject()}
		options := numberOptions(r.Options)
		for _, number := range slices.Sorted(maps.Keys(options)) {
			answers[strconv.Itoa(number)] = driver.Choose(options[number])
			q.Choices = append(q.Choices, console.Line{Mark: fmt.Sprintf("  %d) ", number), MarkStyle: console.Cyan, Text: labelOf(options[number])})
		}
		if once, offered := answers["1"]; offered {
			answers["y"], answers["yes"] = once, once
			q.Prompt = "  Type y, n or a number, then Enter: "
		}
		q.Accepts = func(answer string) bool { return answers[strings.ToLower(answer)].Kind != "" }
		answer, err := c.Ask(ctx, q)
		if errors.Is(err, io.EOF) {
			return driver.Reject(), nil
		}
		return answers[strings.ToLower(answer)], err
	}
}

func kindIndex(option acp.PermissionOption) int {
	return slices.IndexFunc(answerKinds, func(k answerKind) bool { return k.kind == option.Kind })
}

// numberOptions leaves out options of unknown kinds.
func numberOptions(options []acp.PermissionOption) map[int]acp.PermissionOption {
	numbered, last := map[int]acp.PermissionOption{}, len(answerKinds)
	for _, option := range options {
		number := kindIndex(option) + 1
		if _, taken := numbered[number]; taken {
			last++
			number = last
		}
		if number > 0 {
			numbered[number] = option
		}
	}
	return numbered
}

func labelOf(option acp.PermissionOption) string {
	label := answerKinds[kindIndex(option)].label
	if name := plain.Line(option.Name); name != "" && name != string(option.Kind) && !strings.EqualFold(name, label) {
		label += ": " + name
	}
	return label
}

// describeCall shows all that is known of what a call would do, each thing once.
func describeCall(call *acp.ToolCall, s *driver.Session) []console.Line {
	lines := []console.Line{{
		Mark: "? ", MarkStyle: console.Yellow,
		Text: fmt.Sprintf("%s (%s)", titleOf(call), plain.Line(cmp.Or(string(call.Kind), "no tool call"))), TextStyle: console.Bold,
	}}
	var contents []console.Line
	inDiff := map[string]bool{}
	for _, content := range call.Content {
		switch content := content.(type) {
		case *acp.Diff:
			contents = append(contents, describeDiff(content, s)...)
			if inDiff[content.Path], inDiff[content.NewText] = true, true; content.OldText != nil {
				inDiff[*content.OldText] = true
			}
		case *acp.UnknownToolCallContent:
			if content.Type == "diff" {
				contents = append(contents, console.Line{Mark: indent, Text: "(changes to files that cannot be shown)", TextStyle: console.Bold})
			}
		case *acp.Content:
			if text := acp.TextOf(content.Content); text != "" {
				contents = append(contents, console.Line{Mark: indent, Text: text})
			}
		}
	}
	for _, location := range call.Locations {
		if !inDiff[location.Path] {
			lines = append(lines, console.Line{Mark: indent, Text: plain.Line(location.Path)})
		}
	}
	var input map[string]json.RawMessage
	if len(call.RawInput) > 0 && json.Unmarshal(call.RawInput, &input) != nil {
		input = map[string]json.RawMessage{"input": call.RawInput}
	}
	for _, name := range slices.Sorted(maps.Keys(input)) {
		var text string
		if json.Unmarshal(input[name], &text) != nil {
			text = string(bytes.TrimSpace(input[name]))
		}
		if !inDiff[text] || name == "command" {
			lines = append(lines, console.Line{Mark: indent, Text: plain.Line(name) + ": " + strings.ReplaceAll(text, "\n", "\n  ")})
		}
	}
	return append(lines, contents...)
}

// VerdictLines tell what became of a request, with its command or paths unless
// the title has them. reason, if not empty, says why it was refused.
func VerdictLines(call audit.Call, verdict audit.Verdict, reason string) []console.Line {
	line := console.Line{Mark: "not allowed: ", MarkStyle: console.Yellow, Text: plain.Line(call.Title)}
	switch verdict {
	case audit.Allowed:
		line.Mark, line.MarkStyle = "allowed: ", console.Green
	case audit.Refused:
		if line.Mark = "refused: "; reason != "" {
			line.Text += " (" + reason + ")"
		}
	case audit.Withdrawn:
	}
	lines := []console.Line{line}
	if !strings.Contains(call.Title, call.Command) {
		lines = append(lines, console.Line{Mark: indent + "$ ", MarkStyle: console.Dim, Text: call.Command})
	}
	for _, path := range call.Paths {
		if !strings.Contains(call.Title+"\n"+call.Command, path) {
			lines = append(lines, console.Line{Mark: indent, Text: plain.Line(path)})
		}
	}
	return lines
}

// UnaskedLine warns of calls that ran although the policy would have refused them.
func UnaskedLine(calls []audit.Call, permissions string) console.Line {
	const shown, width = 5, 100
	var names []string
	counts := map[string]int{}
	for _, call := range calls {
		name := call.Title
		if call.Command != "" {
			name = call.Command
		}
		if name = Shorten(plain.Line(name), width); counts[name] == 0 {
			names = append(names, name)
		}
		counts[name]++
	}
	text := fmt.Sprintf("the agent ran these without asking, so --permissions %s could not stop them:", permissions)
	for _, name := range names[:min(len(names), shown)] {
		if text += "\n" + name; counts[name] > 1 {
			text += fmt.Sprintf(" (%d times)", counts[name])
		}
	}
	if len(names) > shown {
		text += fmt.Sprintf("\nand %d more", len(names)-shown)
	}
	return console.Line{Mark: "warning: ", MarkStyle: console.Yellow, Text: text}
}
