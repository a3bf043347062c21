package driver

import (
	"cmp"
	"encoding/json"
	"slices"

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
	// Truncated says that something was too large to keep:
	//
	//   - The end of Text, the first ToolCalls or a call's earlier fields, to
	//     stay within [Options.MaxQueueBytes]. Updates are not affected.
	//   - An update that passed the memory limit of [acp.Unmarshal]. A [Warning]
	//     names it.
	Truncated bool `json:"truncated,omitempty"`
	// Messages is Text split into the agent's messages, and shares its memory.
	// A message ends where the chunks' messageId changes, or where a new tool
	// call comes between them. No message is empty.
	Messages []string `json:"messages,omitempty"`
	// Meta is the _meta of the agent's answer.
	Meta json.RawMessage `json:"_meta,omitempty"`
}

// Completed reports whether the agent ended the turn because it was done, and
// not at a limit, in refusal, or after we had cancelled it.
func (r Result) Completed() bool { return r.StopReason == acp.StopEndTurn && !r.Cancelled }

// sumUsage adds the rounds of work in one turn. Either may be nil.
func sumUsage(earlier, u *acp.Usage) *acp.Usage {
	if earlier == nil || u == nil {
		return cmp.Or(u, earlier)
	}
	u.TotalTokens += earlier.TotalTokens
	u.InputTokens += earlier.InputTokens
	u.OutputTokens += earlier.OutputTokens
	u.ThoughtTokens += earlier.ThoughtTokens
	u.CachedReadTokens += earlier.CachedReadTokens
	u.CachedWriteTokens += earlier.CachedWriteTokens
	return u
}

func (t *Turn) summarize() {
	r := &t.result
	if r.Cancelled = !t.cancelled.IsZero(); r.Cancelled && r.StopReason == "" {
		r.StopReason = acp.StopCancelled
	}
	r.Text, r.Messages = t.reply.result()
	r.ToolCalls = slices.Grow(r.ToolCalls, t.session.tools.Len())
	dropped := t.session.tools.EndTurn(func(c *tools.Call) { r.ToolCalls = append(r.ToolCalls, ToolCall(*c)) })
	r.Truncated = r.Truncated || dropped || t.reply.truncated
	r.Empty = r.Text == "" && !t.reply.nonText && len(r.ToolCalls) == 0 && !r.Truncated &&
		t.session.agent.lostUpdates.Load() == t.lostBefore
}
