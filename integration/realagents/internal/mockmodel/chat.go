package mockmodel

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// chat is OpenAI's Chat Completions API, with the tools of Copilot, OpenCode,
// pi and Qwen Code.
type chat struct{}

func (chat) parse(r *http.Request) (*conversation, error) {
	var body struct {
		Model string `json:"model"`
		Tools []struct {
			Function struct {
				Name       string `json:"name"`
				Parameters struct {
					Properties map[string]json.RawMessage `json:"properties"`
				} `json:"parameters"`
			} `json:"function"`
		} `json:"tools"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	c := &conversation{model: body.Model}
	for _, t := range body.Tools {
		c.tools = append(c.tools, tool{name: t.Function.Name, params: slices.Collect(maps.Keys(t.Function.Parameters.Properties))})
	}
	speakers := map[string]speaker{"user": fromUser, "assistant": fromModel, "tool": fromTool}
	for _, m := range body.Messages {
		if from, ok := speakers[m.Role]; ok {
			c.add(from, m.Content.text())
		}
	}
	return c, nil
}

func (chat) beginText(*stream) {}

func (c chat) word(s *stream, word string) {
	c.chunk(s, `"choices":[{"index":0,"delta":{"role":"assistant","content":%s},"finish_reason":null}]`, word)
}

func (c chat) endText(s *stream, _ string) { c.end(s, "stop") }

// builtin goes by what is offered, because the agents name their tools and
// those tools' parameters differently.
func (chat) builtin(c *conversation, r reply) (tool, string) {
	names := []string{"bash", "run_shell_command"}
	values := map[string]string{"command": quote(r.text), "description": `"Run a command"`, "is_background": "false"}
	if r.action == write {
		names = []string{"write", "write_file", "create"}
		path, text := quote(r.path), quote(r.text)
		values = map[string]string{"path": path, "filePath": path, "file_path": path, "content": text, "file_text": text}
	}
	for _, t := range c.tools {
		if !slices.Contains(names, t.name) {
			continue
		}
		var members []string
		for _, param := range slices.Sorted(slices.Values(t.params)) {
			if value, ok := values[param]; ok {
				members = append(members, quote(param)+":"+value)
			}
		}
		return t, "{" + strings.Join(members, ",") + "}"
	}
	return tool{name: names[0]}, "{}" // the agent will say that it has no such tool
}

func (c chat) callTool(s *stream, t tool, arguments string) {
	c.chunk(s, `"choices":[{"index":0,"delta":{"role":"assistant","tool_calls":[{"index":0,"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}]},"finish_reason":null}]`, "call_"+s.id, t.name, arguments)
	c.end(s, "tool_calls")
}

func (c chat) end(s *stream, reason string) {
	c.chunk(s, `"choices":[{"index":0,"delta":{},"finish_reason":%s}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}`, reason)
	s.data("[DONE]")
}

func (chat) chunk(s *stream, members string, values ...string) {
	s.data(`{"id":%s,"object":"chat.completion.chunk","created":1,"model":%s,`+members+`}`, append([]string{s.id, s.model}, values...)...)
}
