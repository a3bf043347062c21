package batch

import (
	"context"
	"errors"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/remotedir"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// formatVersion changes only if an older release would misread a result. New
// keys and new statuses do not change it.
const formatVersion = 1

// A Status says how a task ended. Any but [StatusOK] has it run again.
type Status string

// The statuses.
const (
	StatusOK        Status = "ok"        // the turn ended with end_turn
	StatusStopped   Status = "stopped"   // it ended for another reason
	StatusTimeout   Status = "timeout"   // a timeout ran out
	StatusCancelled Status = "cancelled" // the batch was interrupted
	StatusLimit     Status = "limit"     // a limit on memory or processes ended the agent
	StatusError     Status = "error"     // the agent or the protocol failed
)

// A Result is one line of the results file. Users keep these files: a key may
// be added, but none renamed or removed, and "id" stays first.
type Result struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Text is the reply, or as much of it as came.
	Text       string         `json:"text"`
	StopReason acp.StopReason `json:"stopReason,omitempty"`
	Error      string         `json:"error,omitempty"`
	Empty      bool           `json:"empty,omitempty"`
	Truncated  bool           `json:"truncated,omitempty"`
	Usage      *acp.Usage     `json:"usage,omitempty"`
	SessionID  acp.SessionID  `json:"sessionId,omitempty"`
	// Messages is Text split into the agent's messages.
	Messages []string `json:"messages,omitempty"`
	// Resources has the agent's CPU time since its last task, and its peak so far.
	Resources teardown.Resources `json:"resources,omitzero"`
	audit.Findings
	// Stderr is the end of the agent's, if the task failed or was empty.
	Stderr     string    `json:"stderr,omitempty"`
	Dir        string    `json:"cwd,omitempty"`
	Transcript string    `json:"transcript,omitempty"`
	PromptHash string    `json:"promptHash,omitempty"`
	StartedAt  time.Time `json:"startedAt"`
	DurationMS int64     `json:"durationMs"`
	Version    int       `json:"version"`

	// Err is the error that Error spells. It is not stored.
	Err error `json:"-"`
}

func newResult(task tasklist.Task, began time.Time, turn driver.Result, err error) Result {
	r := Result{
		ID: task.ID, Status: statusOf(turn, err), Text: turn.Text, Messages: turn.Messages, Err: err, PromptHash: task.PromptHash(),
		StopReason: turn.StopReason, Empty: turn.Empty, Truncated: turn.Truncated, Usage: turn.Usage,
		StartedAt: began.UTC().Truncate(time.Millisecond), DurationMS: time.Since(began).Milliseconds(), Version: formatVersion,
	}
	r.Dir, _ = remotedir.Abs(task.Dir) // empty if the current directory is gone
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

func statusOf(turn driver.Result, err error) Status {
	switch _, limited := errors.AsType[*teardown.LimitError](err); {
	case limited:
		return StatusLimit
	case err == nil && turn.Completed():
		return StatusOK
	case err == nil:
		return StatusStopped
	case errors.Is(err, context.DeadlineExceeded):
		return StatusTimeout
	case errors.Is(err, context.Canceled), errors.Is(err, driver.ErrClosed):
		return StatusCancelled
	}
	return StatusError
}
