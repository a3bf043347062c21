package stubagent

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/acp"
)

// Say sends a chunk of the agent's reply.
type Say string

func (t Say) run(s *script) error { return s.update(chunk("agent_message_chunk", s.text(string(t)))) }

// Think sends a chunk of the agent's reasoning.
type Think string

func (t Think) run(s *script) error { return s.update(chunk("agent_thought_chunk", s.text(string(t)))) }

type textChunk struct {
	Kind    string      `json:"sessionUpdate"`
	Content textContent `json:"content"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func chunk(kind, text string) textChunk { return textChunk{kind, textBlock(text)} }

func textBlock(text string) textContent { return textContent{"text", text} }

// Update sends any session update, valid or not: the JSON of the
// notification's "update" member.
type Update JSON

func (u Update) run(s *script) error { return s.update(s.json(JSON(u))) }

func (u Update) check() error { return required("update", u) }

// Plan sends the whole plan.
type Plan []PlanEntry

// A PlanEntry is one task of a [Plan].
type PlanEntry struct {
	Content  string
	Priority acp.PlanEntryPriority // by default medium
	Status   acp.PlanEntryStatus   // by default pending
}

func (p Plan) run(s *script) error {
	var entries []object
	for _, e := range p {
		entries = append(entries, object{
			"content": s.text(e.Content), "priority": cmp.Or(e.Priority, "medium"), "status": cmp.Or(e.Status, "pending"),
		})
	}
	return s.update(object{"sessionUpdate": "plan", "entries": entries})
}

func (e PlanEntry) check() error {
	return errors.Join(required("content", e.Content),
		oneOf("priority", e.Priority, "high", "medium", "low"),
		oneOf("status", e.Status, "pending", "in_progress", "completed"))
}

// Tool announces a tool call, runs Steps, and reports how the call ended. A
// call whose Steps are interrupted stays open.
type Tool struct {
	ID    acp.ToolCallID // by default tool-1, tool-2 and so on
	Title string
	Kind  acp.ToolKind // by default other
	Path  string       // the file that it touches, absolute or relative to the session's
	Input JSON
	Steps Steps
	// Output is the text of its result.
	Output string
	// Status is its last status. The default is completed. It is failed, with no
	// output, if an [Ask] among Steps was not allowed, or if an [EditFile] or a
	// [CallTool] failed.
	Status acp.ToolCallStatus
}

// An openTool is the call that an Ask or a Terminal belongs to.
type openTool struct {
	id     string
	call   object
	failed atomic.Bool // any branch of a Parallel may set it
}

func (t Tool) open(s *script) *openTool {
	id := s.text(string(t.ID))
	if id == "" {
		id = fmt.Sprint("tool-", s.tools.Add(1))
	}
	call := object{"toolCallId": id, "title": cmp.Or(s.text(t.Title), "Stub tool"), "kind": cmp.Or(t.Kind, "other"), "status": "pending"}
	if t.Path != "" {
		call["locations"] = []object{{"path": s.path(t.Path)}}
	}
	if t.Input != "" {
		call["rawInput"] = s.json(t.Input)
	}
	return &openTool{id: id, call: call}
}

func (t Tool) run(s *script) error {
	tool, outer := t.open(s), s.tool
	s.tool = tool
	defer func() { s.tool = outer }()
	if err := s.update(tool.call.with("sessionUpdate", "tool_call")); err != nil {
		return err
	}
	if err := s.run(t.Steps); err != nil {
		return err
	}
	last := object{"sessionUpdate": "tool_call_update", "toolCallId": tool.id, "status": cmp.Or(t.Status, "completed")}
	if tool.failed.Load() && t.Status == "" {
		last["status"] = "failed"
	} else if t.Output != "" {
		last["content"] = []object{{"type": "content", "content": textBlock(s.text(t.Output))}}
	}
	return s.update(last)
}

func (t Tool) check() error {
	return errors.Join(checkToolKind(t.Kind), oneOf("status", t.Status, "pending", "in_progress", "completed", "failed"))
}

func checkToolKind(kind acp.ToolKind) error {
	return oneOf("tool kind", kind, "read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")
}
