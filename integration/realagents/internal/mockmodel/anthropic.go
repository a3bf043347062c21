package mockmodel

import (
	"encoding/json"
	"net/http"
)

// anthropic is the Messages API, with Claude's tools.
type anthropic struct{}

func (anthropic) parse(r *http.Request) (*conversation, error) {
	var body struct {
		Model    string  `json:"model"`
		Tools    []named `json:"tools"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	c := &conversation{model: body.Model}
	c.offer("", body.Tools)
	for _, m := range body.Messages {
		for _, b := range m.Content {
			switch {
			case m.Role == "assistant":
				c.add(fromModel, b.Text)
			case b.Type == "tool_result":
				c.add(fromTool, b.Content.text())
			case m.Role == "user":
				c.add(fromUser, b.Text)
			}
		}
	}
	return c, nil
}

func (a anthropic) beginText(s *stream) {
	a.begin(s)
	s.event("content_block_start", `"index":0,"content_block":{"type":"text","text":""}`)
}

func (anthropic) word(s *stream, word string) {
	s.event("content_block_delta", `"index":0,"delta":{"type":"text_delta","text":%s}`, word)
}

func (a anthropic) endText(s *stream, _ string) { a.end(s, "end_turn") }

func (anthropic) builtin(_ *conversation, r reply) (tool, string) {
	if r.action == write {
		return tool{name: "Write"}, fill(`{"file_path":%s,"content":%s}`, r.path, r.text)
	}
	return tool{name: "Bash"}, fill(`{"command":%s,"description":"Run a command"}`, r.text)
}

func (a anthropic) callTool(s *stream, t tool, arguments string) {
	a.begin(s)
	s.event("content_block_start", `"index":0,"content_block":{"type":"tool_use","id":%s,"name":%s,"input":{}}`, "toolu_"+s.id, t.name)
	s.event("content_block_delta", `"index":0,"delta":{"type":"input_json_delta","partial_json":%s}`, arguments)
	a.end(s, "tool_use")
}

func (anthropic) begin(s *stream) {
	s.event("message_start", `"message":{"id":%s,"type":"message","role":"assistant","model":%s,"content":[],"usage":{"input_tokens":10,"output_tokens":1}}`, "msg_"+s.id, s.model)
}

func (anthropic) end(s *stream, reason string) {
	s.event("content_block_stop", `"index":0`)
	s.event("message_delta", `"delta":{"stop_reason":%s},"usage":{"output_tokens":5}`, reason)
	s.event("message_stop", "")
}
