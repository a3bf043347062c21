package dialect

import (
	"errors"

	"github.com/acpdrive/acpdrive/acp"
)

func (v2) Question(params []byte) (*Question, error) {
	q := &Question{Title: text(params, "title"), Description: text(params, "description")}
	subject := at(params, "subject")
	switch kind := text(subject, "type"); {
	case kind == "tool_call":
		if q.patch = at(subject, "toolCall"); !isObject(q.patch) {
			return nil, errors.New("the subject has no toolCall")
		}
	case kind == "command" && text(subject, "toolCallId") != "":
		// Whatever the call was said to do, the question is about running a command.
		q.patch = builder(nil).add("toolCallId", at(subject, "toolCallId")).add("kind", quote(string(acp.ToolExecute))).add("rawInput", commandInput(subject)).done()
	default:
		q.NoCall = true
	}
	if err := acp.Unmarshal(with(with(params, "subject", nil), "toolCall", []byte(`{"toolCallId":""}`)), &q.RequestPermissionRequest); err != nil {
		return nil, err
	}
	if !q.NoCall {
		return q, decodePatch(q.patch, &q.ToolCall)
	}
	q.ToolCall.Title = &q.Title
	if q.Description != "" {
		q.ToolCall.Content = []acp.ToolCallContent{&acp.Content{Content: &acp.TextContent{Text: q.Description}}}
	}
	if text(subject, "type") == "command" {
		q.Command, q.ToolCall.RawInput = text(subject, "command"), commandInput(subject)
	} else if isObject(subject) {
		q.ToolCall.RawInput = with(subject, "_meta", nil)
	}
	return q, nil
}

func commandInput(subject []byte) []byte {
	return builder(nil).add("command", at(subject, "command")).add("cwd", at(subject, "cwd")).done()
}

func (s *v2Session) Asked(q *Question) {
	if !q.NoCall {
		c, _ := s.call(q.SessionID, q.ToolCall.ToolCallID)
		if !c.titled && q.ToolCall.Title == nil {
			q.ToolCall.Title = &q.Title
		}
		s.patchCall(c, &q.ToolCall, at(q.patch, "_meta"))
	}
	q.patch = nil // it is the reader's buffer
}
