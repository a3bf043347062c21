package acptemporal

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/teardown"
)

// ActivityName is the name of the activity, which takes a [Task] and returns a
// [Result].
const ActivityName = "acpdrive.RunTurn"

// defaultAttempts stands in for an unset MaximumAttempts, which to Temporal
// means that paid turns are retried without end.
const defaultAttempts = 3

// A Task is one prompt for one agent, in a new session.
type Task struct {
	// Agent is a name that the worker gave to [Register].
	Agent string `json:"agent"`
	// Workspace names one of the agent's [Agent.Workspaces]. Empty means the
	// directory in [Agent.Session].
	Workspace string `json:"workspace,omitempty"`
	// Prompt must not be blank, nor begin with "/": agents take that for a
	// command, and may have commands that change their permissions.
	Prompt string `json:"prompt"`
}

// A Result is what came of a turn. What was done of a turn that failed or was
// cancelled is a Result too, in the details of the error.
type Result struct {
	SessionID acp.SessionID `json:"sessionId,omitempty"`
	// StopReason is [acp.StopEndTurn] if the agent finished. A refusal or a
	// limit of the model's is a result, and no error.
	StopReason acp.StopReason `json:"stopReason,omitempty"`
	// Text is the reply or, to fit in a payload, its last 256 KiB.
	Text string `json:"text"`
	// Truncated says that Text or ToolCalls leaves something out.
	Truncated bool `json:"truncated,omitempty"`
	// ToolCalls counts the turn's tool calls.
	ToolCalls int `json:"toolCalls,omitempty"`
	// Usage counts tokens, if the agent did. It has no Meta.
	Usage *acp.Usage `json:"usage,omitempty"`
	// Resources is what the agent's process tree used. For an agent that the pool
	// reuses, the CPU time is that of this attempt, and the peak is the agent's so far.
	Resources teardown.Resources `json:"resources,omitzero"`
}

// Progress is the detail of the activity's heartbeats.
type Progress struct {
	// SessionID is empty while the attempt waits for an agent or its session.
	SessionID acp.SessionID `json:"sessionId,omitempty"`
	// Updates counts what the agent has reported in this attempt.
	Updates int64 `json:"updates"`
}

// RunTurn schedules the activity, and returns a future [Result]. It uses the
// activity options in ctx, and where they are silent allows an hour for an
// attempt, 30 s between heartbeats, and three attempts. A policy that leaves
// [temporal.RetryPolicy.MaximumAttempts] unset gets three as well. A retry may
// repeat side effects; a maximum of 1 rules that out.
//
// Cancelling ctx cancels the turn and tears the agent down. The future is ready
// only after that, or when the worker's heartbeats have stopped.
func RunTurn(ctx workflow.Context, task Task) workflow.Future {
	opts := workflow.GetActivityOptions(ctx)
	opts.WaitForCancellation = true
	opts.HeartbeatTimeout = cmp.Or(opts.HeartbeatTimeout, 30*time.Second)
	opts.StartToCloseTimeout = cmp.Or(opts.StartToCloseTimeout, opts.ScheduleToCloseTimeout, time.Hour)
	policy := *cmp.Or(opts.RetryPolicy, &temporal.RetryPolicy{})
	policy.MaximumAttempts = cmp.Or(policy.MaximumAttempts, defaultAttempts)
	opts.RetryPolicy = &policy
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, opts), ActivityName, task)
}
