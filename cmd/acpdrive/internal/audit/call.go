package audit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// These bound what is kept of a call.
const (
	maxText  = 4 << 10
	maxPaths = 20
)

// A Call is a tool call in short. Its JSON is part of stored formats.
type Call struct {
	// ID is empty for a hosted request.
	ID      acp.ToolCallID `json:"toolCallId,omitempty"`
	Title   string         `json:"title"`
	Kind    acp.ToolKind   `json:"kind"`
	Command string         `json:"command,omitempty"`
	Paths   []string       `json:"paths,omitempty"`
}

// Summarize finds the command and the paths of a call, wherever the agent put
// them. A title may be only the model's description.
func (l *Log) Summarize(call *driver.ToolCall) Call {
	c := Call{ID: call.ToolCallID, Title: l.clip(cmp.Or(call.Title, call.Name, string(call.ToolCallID))), Kind: cmp.Or(call.Kind, acp.ToolOther)}
	var input struct {
		Path, FilePath, FileName string
		SnakeFilePath            string `json:"file_path"`
	}
	_ = json.Unmarshal(call.RawInput, &input) // members of other types stay empty
	c.Command = l.clip(call.Command)

	for _, location := range call.Locations {
		c.addPath(l.clip(location.Path))
	}
	for _, content := range call.Content {
		if diff, ok := content.(*acp.Diff); ok {
			c.addPath(l.clip(diff.Path))
		}
	}
	if len(c.Paths) == 0 {
		c.addPath(l.clip(cmp.Or(input.SnakeFilePath, input.FilePath, input.FileName, input.Path)))
	}
	return c
}

func (c *Call) addPath(path string) {
	switch {
	case path == "" || slices.Contains(c.Paths, path):
	case len(c.Paths) < maxPaths:
		c.Paths = append(c.Paths, path)
	case len(c.Paths) == maxPaths:
		c.Paths = append(c.Paths, "…")
	}
}

// A Failure tells why a tool call failed.
type Failure struct {
	// Output is the end of the call's output, or else of the text that it shows.
	Output   string
	ExitCode *int
}

func (l *Log) failureOf(call *driver.ToolCall) Failure {
	output := call.Output
	for i := 0; call.Output == "" && i < len(call.Content); i++ {
		if content, ok := call.Content[i].(*acp.Content); ok {
			output += acp.TextOf(content.Content) + "\n"
		}
	}
	if output == "" {
		_ = json.Unmarshal(call.RawOutput, &output) // only a string is text for people
	}
	output = l.Secrets.Known(output)
	return Failure{strings.Clone(output[max(0, len(output)-maxText):]), call.ExitCode}
}

// clip redacts before it cuts, since a part of a secret would not be found.
func (l *Log) clip(text string) string {
	if text = l.Secrets.Known(text); len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
