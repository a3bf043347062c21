package cli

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
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// meanings are shown beside the agent's names for its options, which need not
// be honest.
var meanings = map[acp.PermissionOptionKind]string{
	acp.AllowOnce:    "allow once",
	acp.AllowAlways:  "allow always",
	acp.RejectOnce:   "reject",
	acp.RejectAlways: "reject always",
}

// ask is the policy that puts each request to the user.
func (a *app) ask(ctx context.Context, r driver.PermissionRequest) (driver.Decision, error) {
	q := console.Question{About: describeCall(&r.ToolCall.ToolCall), Prompt: "  Type y, n or a number, then Enter: "}
	answers := map[string]driver.Decision{"n": driver.Reject(), "no": driver.Reject()}
	for _, option := range r.Options {
		label, known := meanings[option.Kind]
		if !known {
			continue
		}
		if option.Kind == acp.AllowOnce {
			answers["y"], answers["yes"] = driver.Allow(), driver.Allow()
		}
		if name := plain.Line(option.Name); name != "" && name != string(option.Kind) && !strings.EqualFold(name, label) {
			label += ": " + name
		}
		number := strconv.Itoa(len(q.Choices) + 1)
		answers[number] = driver.Choose(option)
		q.Choices = append(q.Choices, console.Line{Mark: "  " + number + ") ", MarkStyle: console.Cyan, Text: label})
	}
	if _, ok := answers["y"]; !ok {
		q.Prompt = "  Type n or a number, then Enter: "
	}
	q.Accepts = func(answer string) bool { return answers[strings.ToLower(answer)].Kind != "" }
	answer, err := a.console.Ask(ctx, q)
	if errors.Is(err, io.EOF) {
		return driver.Reject(), nil
	}
	return answers[strings.ToLower(answer)], err
}

// describeCall shows all that is known of what a call would do.
func describeCall(call *acp.ToolCall) []console.Line {
	const indent = "    "
	lines := []console.Line{{
		Mark: "? ", MarkStyle: console.Yellow,
		Text: fmt.Sprintf("%s (%s)", titleOf(call), plain.Line(string(call.Kind))), TextStyle: console.Bold,
	}}
	for _, location := range call.Locations {
		lines = append(lines, console.Line{Mark: indent, Text: plain.Line(location.Path)})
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
		lines = append(lines, console.Line{Mark: indent, Text: plain.Line(name) + ": " + strings.ReplaceAll(text, "\n", "\n  ")})
	}
	for _, content := range call.Content {
		switch content := content.(type) {
		case *acp.Diff:
			if content.Path != "" {
				lines = append(lines, console.Line{Mark: indent, Text: plain.Line(content.Path), TextStyle: console.Bold})
			}
			lines = append(lines, describeDiff(content)...)
		case *acp.Content:
			if text := acp.TextOf(content.Content); text != "" {
				lines = append(lines, console.Line{Mark: indent, Text: text})
			}
		}
	}
	return lines
}

// describeDiff shows the stretch from the first line that changes to the last.
func describeDiff(diff *acp.Diff) (lines []console.Line) {
	before := slices.Collect(strings.Lines(*cmp.Or(diff.OldText, new(""))))
	after := slices.Collect(strings.Lines(diff.NewText))
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	add := func(mark string, style console.Style, texts []string) {
		for _, text := range texts {
			lines = append(lines, console.Line{Mark: mark, MarkStyle: style, Text: strings.TrimRight(text, "\r\n"), TextStyle: style})
		}
	}
	add("    - ", console.Red, before)
	add("    + ", console.Green, after)
	return lines
}

func titleOf(call *acp.ToolCall) string {
	return plain.Line(cmp.Or(call.Title, call.Name, string(call.ToolCallID)))
}
