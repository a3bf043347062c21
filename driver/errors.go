package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/internal/tail"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// Errors to test for with [errors.Is]. An error that the agent answered with
// is an [*acp.Error], and matches that package's errors by its code.
var (
	// ErrClosed says that the caller closed the session, the agent or the
	// pool. A turn that ends because of that is never a success.
	ErrClosed = errors.New("closed")
	// ErrBusy says that the session already has a turn, or is already open.
	ErrBusy = errors.New("session is busy")
	// ErrUnsupported says that the agent does not offer what was asked, which
	// was therefore not sent.
	ErrUnsupported = errors.ErrUnsupported
	// ErrNotApplied says that the agent took a choice of mode, model or option,
	// and then showed another value.
	ErrNotApplied = errors.New("the agent did not apply the choice")
	// ErrUnresponsive says that the agent did not answer a cancelled turn
	// within the grace. It may still be working: close it to be sure.
	ErrUnresponsive = errors.New("agent did not answer the cancellation")
	// ErrDisconnected says that the connection ended or broke without an
	// exit being seen. For an exit, see [ExitError].
	ErrDisconnected = errors.New("agent disconnected")
	// ErrProtocol says that an answer broke the protocol, or that the agent sent
	// a broken message and was then silent for [Options.CancelGrace].
	ErrProtocol = rpc.ErrProtocol
	// ErrOverflow says that a queue passed its bound.
	ErrOverflow = rpc.ErrOverflow
	// ErrMessageTooLarge says that a message passed [Options.MaxMessageBytes].
	ErrMessageTooLarge = stdio.ErrMessageTooLarge
	// ErrMessageTooDeep says that a message was nested over 1,000 levels.
	ErrMessageTooDeep = jsonscan.ErrTooDeep
)

// An ExitError says that the agent's process ended before it was closed.
type ExitError struct {
	Status teardown.ExitStatus
	// Stderr is the end of its standard error, as [Agent.Stderr] returns it.
	Stderr string
}

func (e *ExitError) Error() string { return "agent " + e.Status.String() + stderrSuffix(e.Stderr) }

// stderrSuffix formats the end of an agent's standard error for a message.
func stderrSuffix(stderr string) string {
	const keep = 1000
	stderr, cut := tail.Shorten(strings.TrimSpace(plain.Strip(stderr)), keep)
	if cut {
		stderr = "…" + stderr
	}
	if stderr == "" {
		return ""
	}
	return ": " + stderr
}

// A TimeoutKind names one of the timeouts. Later releases may add kinds.
type TimeoutKind string

// The timeouts, and the fields that set them.
const (
	TimeoutStart TimeoutKind = "start" // Options.StartTimeout
	TimeoutTurn  TimeoutKind = "turn"  // SessionConfig.Timeout
	TimeoutIdle  TimeoutKind = "idle"  // SessionConfig.IdleTimeout
	TimeoutTool  TimeoutKind = "tool"  // SessionConfig.ToolTimeout
)

// A TimeoutError says which timeout ran out. It matches
// [context.DeadlineExceeded].
type TimeoutError struct {
	Kind  TimeoutKind
	After time.Duration
}

func (e *TimeoutError) Error() string { return fmt.Sprintf("%s timeout after %v", e.Kind, e.After) }

// Unwrap returns [context.DeadlineExceeded].
func (e *TimeoutError) Unwrap() error { return context.DeadlineExceeded }

// contextError returns the cause of ctx's end, in a form that also matches the
// plain context error.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// both joins two errors, either of which may be nil, without repeating one.
func both(first, then error) error {
	switch {
	case first == nil:
		return then
	case then == nil || errors.Is(first, then):
		return first
	}
	return fmt.Errorf("%w; %w", first, then)
}

func unsupported(what string) error {
	return fmt.Errorf("%w: the agent does not offer %s", ErrUnsupported, what)
}
