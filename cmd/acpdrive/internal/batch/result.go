package batch

import (
	"context"
	"errors"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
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
	StartedAt  time.Time      `json:"startedAt"`
	DurationMS int64          `json:"durationMs"`
	Version    int            `json:"version"`
}

func newResult(task Task, began time.Time, turn driver.Result, err error) Result {
	r := Result{
		ID: task.ID, Status: statusOf(turn, err), Text: turn.Text,
		StopReason: turn.StopReason, Empty: turn.Empty, Truncated: turn.Truncated, Usage: turn.Usage,
		StartedAt: began.UTC().Truncate(time.Millisecond), DurationMS: time.Since(began).Milliseconds(), Version: formatVersion,
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

func statusOf(turn driver.Result, err error) Status {
	switch {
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
