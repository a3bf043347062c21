package main

import (
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/acpdrive/acpdrive/acp"
	acptemporal "github.com/acpdrive/acpdrive/contrib/temporal"
)

// An Outcome is one task's part of the workflow's result. That is a single
// payload, so it has the end of each reply; the history has the rest.
type Outcome struct {
	StopReason acp.StopReason `json:"stopReason,omitempty"`
	Ending     string         `json:"ending,omitempty"`
	Error      string         `json:"error,omitempty"`
}

// FanOut runs the tasks at once, on whichever workers have room. One that fails
// does not stop the others.
func FanOut(ctx workflow.Context, tasks []acptemporal.Task) ([]Outcome, error) {
	// This is how long a killed worker's task waits for another worker.
	ctx = workflow.WithHeartbeatTimeout(ctx, 5*time.Second)
	turns := make([]workflow.Future, len(tasks))
	for i, task := range tasks {
		turns[i] = acptemporal.RunTurn(ctx, task)
	}
	outcomes := make([]Outcome, len(tasks))
	for i, turn := range turns {
		var result acptemporal.Result
		if err := turn.Get(ctx, &result); err != nil {
			outcomes[i].Error = err.Error()
			continue
		}
		ending := result.Text[max(0, len(result.Text)-1000):]
		outcomes[i] = Outcome{StopReason: result.StopReason, Ending: strings.ToValidUTF8(ending, "")}
	}
	return outcomes, ctx.Err()
}
