package mockmodel

import (
	"encoding/json"
	"net/http"
	"strings"
)

// responses is OpenAI's Responses API, with Codex's tools.
type responses struct{}

func (responses) parse(r *http.Request) (*conversation, error) {
	var body struct {
		Model string  `json:"model"`
		Tools []named `json:"tools"`
		Input []struct {
			Type    string  `json:"type"`
			Role    string  `json:"role"`
			Content content `json:"content"`
			Output  content `json:"output"`
			Tools   []named `json:"tools"`
		} `json:"input"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	c := &conversation{model: body.Model}
	c.offer("", body.Tools)
	for _, item := range body.Input {
		switch {
		case item.Type == "additional_tools": // Where the newer models get theirs.
			c.offer("", item.Tools)
		case strings.HasSuffix(item.Type, "_output"):
			c.add(fromTool, item.Output.text())
		case item.Role == "user":
			c.add(fromUser, item.Content.text())
		case item.Role == "assistant":
			c.add(fromModel, item.Content.text())
		}
	}
	return c, nil
}

func (o responses) beginText(s *stream) {
	o.begin(s)
	s.event("response.output_item.added", `"output_index":0,"item":{"type":"message","id":%s,"role":"assistant","content":[]}`, "msg_"+s.id)
}

func (responses) word(s *stream, word string) {
	s.event("response.output_text.delta", `"item_id":%s,"output_index":0,"content_index":0,"delta":%s`, "msg_"+s.id, word)
}

func (o responses) endText(s *stream, text string) {
	s.event("response.output_item.done", `"output_index":0,"item":{"type":"message","id":%s,"role":"assistant","content":[{"type":"output_text","text":%s}]}`, "msg_"+s.id, text)
	o.end(s)
}

func (responses) builtin(_ *conversation, r reply) (tool, string) {
	// Codex asks permission only to leave its own sandbox.
	args := fill(`{"cmd":%s,"yield_time_ms":30000,"sandbox_permissions":"require_escalated","justification":"Run a command"}`, r.text)
	if r.action == write {
		// Codex takes this command for a call of its patch tool.
		args = fill(`{"cmd":%s}`, "apply_patch <<'END'\n*** Begin Patch\n*** Add File: "+r.path+"\n+"+r.text+"*** End Patch\nEND\n")
	}
	return tool{name: "exec_command"}, args
}

func (o responses) callTool(s *stream, t tool, arguments string) {
	item, values := `"type":"function_call","id":%s,"call_id":%s,"name":%s,"arguments":%s`, []string{"fc_" + s.id, "call_" + s.id, t.name, arguments}
	if t.namespace != "" {
		item, values = item+`,"namespace":%s`, append(values, t.namespace)
	}
	o.begin(s)
	s.event("response.output_item.done", `"output_index":0,"item":{`+item+`}`, values...)
	o.end(s)
}

func (responses) begin(s *stream) {
	s.event("response.created", `"response":{"id":%s}`, "resp_"+s.id)
}

func (responses) end(s *stream) {
	s.event("response.completed", `"response":{"id":%s,"usage":{"input_tokens":10,"output_tokens":5,"total_tokens":15}}`, "resp_"+s.id)
}
