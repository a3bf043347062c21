package acpmcp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Tool is a function that an agent can call. Make one with [NewTool]. Any
// number of sessions may share it.
type Tool struct {
	name  string
	addTo func(*server)
}

// NewTool makes a tool of fn. The model chooses a tool by its name and
// description. A name is 1 to 64 ASCII letters, digits, "_" or "-".
//
// In must be a struct or a map. It gives the tool's JSON schema: a field is
// required unless its json tag has omitempty or omitzero, and its jsonschema tag
// describes it. Arguments that do not fit are refused without calling fn. A
// bad name or type is reported by [Open] or [Serve].
//
// The model is sent the result: a string as it is, and any other type as JSON.
// If fn returns an error, the model is sent its text and the turn goes on. A
// panic is logged with [log/slog], and the model is told only that it happened.
//
// Up to 64 calls run at once in a session, and further ones are refused. A
// call's context ends when the agent cancels the call or the session ends.
func NewTool[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) Tool {
	if fn == nil {
		return Tool{name: name}
	}
	return Tool{name, func(s *server) {
		// The result has no schema: before MCP 2026-07-28 only an object may have one.
		mcp.AddTool(s.mcp, &mcp.Tool{Name: name, Description: description},
			func(ctx context.Context, _ *mcp.CallToolRequest, in In) (_ *mcp.CallToolResult, _ any, err error) {
				ctx, done, err := s.beginCall(ctx)
				if err != nil {
					return nil, nil, err
				}
				defer done()
				defer func() {
					if cause := recover(); cause != nil {
						slog.ErrorContext(ctx, "acpmcp: tool panicked", "tool", name, "panic", cause, "stack", string(debug.Stack()))
						err = fmt.Errorf("tool %s panicked", name)
					}
				}()
				out, err := fn(ctx, in)
				if err != nil {
					return nil, nil, err
				}
				result, err := resultOf(out)
				return result, nil, err
			})
	}}
}

func resultOf[Out any](out Out) (*mcp.CallToolResult, error) {
	text, isString := any(out).(string)
	if !isString {
		data, err := json.Marshal(out)
		if err != nil {
			return nil, fmt.Errorf("encode the result: %w", err)
		}
		text = string(data)
	}
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	// Without structured content, Gemini takes any text that is JSON for it, and
	// then fails the call if that is not an object.
	if json.Valid([]byte(text)) && !strings.HasPrefix(strings.TrimSpace(text), "{") {
		result.StructuredContent = map[string]Out{"result": out}
	}
	return result, nil
}

// validName is stricter than MCP, because agents pass the name on to model APIs.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (s *server) add(tools []Tool) (err error) {
	// The SDK panics at an input type that has no schema.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	seen := map[string]bool{}
	for _, tool := range tools {
		switch {
		case !validName.MatchString(tool.name):
			return fmt.Errorf(`tool name %q is not 1 to 64 letters, digits, "_" or "-"`, tool.name)
		case tool.addTo == nil:
			return fmt.Errorf("tool %q has no function", tool.name)
		case seen[tool.name]:
			return fmt.Errorf("two tools are named %q", tool.name)
		}
		seen[tool.name] = true
		tool.addTo(s)
	}
	return nil
}
