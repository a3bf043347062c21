package driver

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
)

// A Result is what came of a turn. It round-trips through encoding/json.
type Result struct {
	// StopReason is the reason that the agent gave. If it gave none, the value
	// is [acp.StopCancelled] for a turn that we cancelled, and otherwise empty.
	StopReason acp.StopReason `json:"stopReason"`
	// Text is the agent's whole reply, without its thoughts.
	Text string `json:"text"`
	// ToolCalls are the turn's tool calls, its subagents' included, each with
	// its updates merged, in the order of their appearance.
	ToolCalls []ToolCall `json:"toolCalls,omitempty"`
	// Usage counts the turn's tokens, if the agent did.
	Usage *acp.Usage `json:"usage,omitempty"`
	// Cancelled says that we cancelled the turn, for whatever reason and
	// whatever the agent answered.
	Cancelled bool `json:"cancelled,omitempty"`
	// Empty says that the turn had no reply and no tool call. Some agents end
	// a turn this way when their model fails.
	// It is false if a message that may have been the reply could not be read;
	// a [Warning] then says why.
	Empty bool `json:"empty,omitempty"`
	// Truncated says that the end of Text or the first ToolCalls were left
	// out, to stay within [Options.MaxQueueBytes]. Updates are not affected.
	Truncated bool `json:"truncated,omitempty"`
	// Meta is the _meta of the agent's answer.
	Meta json.RawMessage `json:"_meta,omitempty"`
}

// Completed reports whether the agent ended the turn because it was done, and
// not at a limit, in refusal, or after we had cancelled it.
func (r Result) Completed() bool { return r.StopReason == acp.StopEndTurn && !r.Cancelled }

func (t *Turn) summarize() {
	r := &t.result
	if r.Cancelled = !t.cancelled.IsZero(); r.Cancelled && r.StopReason == "" {
		r.StopReason = acp.StopCancelled
	}
	r.Text = t.reply.String()
	r.ToolCalls = slices.Grow(r.ToolCalls, t.session.tools.Len())
	dropped := t.session.tools.EndTurn(func(c *tools.Call) { r.ToolCalls = append(r.ToolCalls, ToolCall(*c)) })
	r.Truncated = dropped || t.reply.truncated
	r.Empty = r.Text == "" && !t.reply.nonText && len(r.ToolCalls) == 0 && !r.Truncated &&
		t.session.agent.lostUpdates.Load() == t.lostBefore
}

// A reply gathers a turn's text. A reply of one chunk is not copied.
type reply struct {
	only               string
	text               strings.Builder
	nonText, truncated bool
}

func (r *reply) add(block acp.ContentBlock, limit int) {
	chunk, ok := block.(*acp.TextContent)
	switch {
	case !ok:
		r.nonText = true
	case r.only == "" && r.text.Len() == 0:
		r.only = chunk.Text
	case r.truncated || len(r.only)+r.text.Len()+len(chunk.Text) > limit:
		r.truncated = true
	default:
		r.text.Grow(len(r.only) + len(chunk.Text))
		r.text.WriteString(r.only)
		r.text.WriteString(chunk.Text)
		r.only = ""
	}
}

func (r *reply) String() string { return r.only + r.text.String() }
