package driver

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// heldOutput is the end of a command's output so far, which may be the start of a
// secret. A pipe splits output anywhere.
type heldOutput struct {
	subagent acp.SessionID
	replayed bool
	call     acp.ToolCallID
	terminal string // instead of call, if no call shows the output
	text     string
}

// maxHeldOutputs is far more commands than an agent runs at once.
const maxHeldOutputs = 64

// joinOutput returns e's update, with the secrets that span chunks of output redacted.
func (q *sequence) joinOutput(e Entry) acp.Update {
	switch u := e.Update.(type) {
	case *acp.ToolCall:
		if meta, changed := q.joinOutputMeta(e, u.ToolCallID, u.Status, u.Meta); changed {
			u = new(*u)
			u.Meta = meta
			return u
		}
	case *acp.ToolCallUpdate:
		if meta, changed := q.joinOutputMeta(e, u.ToolCallID, u.Status, u.Meta); changed {
			u = new(*u)
			u.Meta = meta
			return u
		}
	case *acp.UnknownUpdate:
		if raw, changed := q.joinTerminalText(e, u); changed {
			return &acp.UnknownUpdate{Kind: u.Kind, Raw: raw, Err: u.Err}
		}
	}
	return e.Update
}

func (q *sequence) joinTerminalText(e Entry, u *acp.UnknownUpdate) (_ json.RawMessage, changed bool) {
	return ext.EditTerminalText(u.Raw, func(terminal, text string) string {
		switch i := slices.IndexFunc(q.outputs, func(h heldOutput) bool { return h.subagent == e.Subagent && h.terminal == terminal }); {
		case i >= 0 && u.Kind == ext.KindTerminalText:
			text = q.outputs[i].text + text
			q.outputs = slices.Delete(q.outputs, i, i+1)
		case i >= 0:
			q.releaseOutput(i)
		case len(q.outputs) >= maxHeldOutputs:
			q.releaseOutput(0)
		}
		text, held := q.secrets.Piece(text)
		if held != "" {
			q.outputs = append(q.outputs, heldOutput{e.Subagent, e.Replayed, "", terminal, strings.Clone(held)})
		}
		return text
	})
}

func (q *sequence) joinOutputMeta(e Entry, call acp.ToolCallID, status acp.ToolCallStatus, meta json.RawMessage) (_ json.RawMessage, changed bool) {
	meta, changed = ext.EditOutput(meta, func(text string, appends bool) string {
		if i := q.heldOutputOf(e.Subagent, call); i >= 0 {
			if appends {
				text = q.outputs[i].text + text
			}
			q.outputs = slices.Delete(q.outputs, i, i+1)
		}
		text, held := q.secrets.Piece(text)
		if status == acp.ToolCompleted || status == acp.ToolFailed {
			return text + q.secrets.Known(held)
		} else if held != "" {
			q.outputs = append(q.outputs, heldOutput{e.Subagent, e.Replayed, call, "", strings.Clone(held)})
		}
		return text
	})
	if i := q.heldOutputOf(e.Subagent, call); i >= 0 && (status == acp.ToolCompleted || status == acp.ToolFailed) {
		q.releaseOutput(i)
	} else if len(q.outputs) > maxHeldOutputs {
		q.releaseOutput(0)
	}
	return meta, changed
}

func (q *sequence) heldOutputOf(subagent acp.SessionID, call acp.ToolCallID) int {
	return slices.IndexFunc(q.outputs, func(h heldOutput) bool { return h.subagent == subagent && h.call == call && h.terminal == "" })
}

func (q *sequence) releaseOutput(i int) {
	h := q.outputs[i]
	q.outputs = slices.Delete(q.outputs, i, i+1)
	var u acp.Update = &acp.ToolCallUpdate{ToolCallID: h.call, Meta: ext.OutputMeta(h.text)}
	if h.terminal != "" {
		u = &acp.UnknownUpdate{Kind: ext.KindTerminalText, Raw: ext.TerminalText(h.terminal, h.text)}
	}
	q.add(Entry{Kind: EntryUpdate, Update: u, Subagent: h.subagent, Replayed: h.replayed})
}

// shownCall copies a merged call for an entry. It leaves out the output that is held
// back, and the last chunk in Meta if that may be part of a secret.
func (q *sequence) shownCall(subagent acp.SessionID, call ToolCall) *ToolCall {
	whole := call.Output
	if i := q.heldOutputOf(subagent, call.ToolCallID); i >= 0 {
		call.Output = strings.TrimSuffix(whole, q.outputs[i].text)
	}
	call.Meta, _ = ext.EditOutput(call.Meta, func(text string, _ bool) string {
		if q.secrets.Known(call.Output) != whole {
			return ""
		}
		return text
	})
	return &call
}
