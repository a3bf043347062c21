package mockmodel

import (
	"encoding/json"
	"net/http"
)

// chat is OpenAI's Chat Completions API, with OpenCode's tools.
type chat struct{}

func (chat) parse(r *http.Request) (*conversation, error) {
	var body struct {
		Model    string     `json:"model"`
		Tools    []struct{} `json:"tools"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	c := &conversation{model: body.Model, hasTools: len(body.Tools) > 0}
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

func (c chat) callTool(s *stream, r reply) {
	name, args := "bash", fill(`{"command":%s,"description":"Run a command"}`, r.text)
	if r.action == write {
		name, args = "write", fill(`{"filePath":%s,"content":%s}`, r.path, r.text)
	}
	c.chunk(s, `"choices":[{"index":0,"delta":{"role":"assistant","tool_calls":[{"index":0,"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}]},"finish_reason":null}]`, "call_"+s.id, name, args)
	c.end(s, "tool_calls")
}

func (c chat) end(s *stream, reason string) {
	c.chunk(s, `"choices":[{"index":0,"delta":{},"finish_reason":%s}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}`, reason)
	s.data("[DONE]")
}

func (chat) chunk(s *stream, members string, values ...string) {
	s.data(`{"id":%s,"object":"chat.completion.chunk","created":1,"model":%s,`+members+`}`, append([]string{s.id, s.model}, values...)...)
}
