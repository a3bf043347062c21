package audit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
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
func Summarize(call *acp.ToolCall) Call {
	c := Call{ID: call.ToolCallID, Title: clip(cmp.Or(call.Title, call.Name, string(call.ToolCallID))), Kind: cmp.Or(call.Kind, acp.ToolOther)}
	var input struct {
		Command                  json.RawMessage
		Path, FilePath, FileName string
		SnakeFilePath            string `json:"file_path"`
	}
	_ = json.Unmarshal(call.RawInput, &input) // members of other types stay empty
	var words []string
	if json.Unmarshal(input.Command, &c.Command) != nil && json.Unmarshal(input.Command, &words) == nil {
		c.Command = strings.Join(words, " ")
	}
	c.Command = clip(c.Command)

	for _, location := range call.Locations {
		c.addPath(location.Path)
	}
	for _, content := range call.Content {
		if diff, ok := content.(*acp.Diff); ok {
			c.addPath(diff.Path)
		}
	}
	if len(c.Paths) == 0 {
		c.addPath(cmp.Or(input.SnakeFilePath, input.FilePath, input.FileName, input.Path))
	}
	return c
}

func (c *Call) addPath(path string) {
	switch path = clip(path); {
	case path == "" || slices.Contains(c.Paths, path):
	case len(c.Paths) < maxPaths:
		c.Paths = append(c.Paths, path)
	case len(c.Paths) == maxPaths:
		c.Paths = append(c.Paths, "…")
	}
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
