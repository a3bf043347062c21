package acptemporal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

var (
	errInvalid  = errors.New("invalid task")
	errAttempts = errors.New("too many attempts")
)

// notEnded is reported even for a cancelled turn, since a cancellation tells
// the workflow that the agent is gone.
const notEnded = "NotEnded"

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errInvalid, fmt.Sprintf(format, args...))
}

// failure returns err as Temporal should record it. It has no cause, whose
// message would be recorded at any length.
func failure(ctx context.Context, err error, partial Result) error {
	kind, retry := classify(err)
	if temporal.IsCanceledError(context.Cause(ctx)) && kind != notEnded {
		return temporal.NewCanceledError(partial)
	}
	return temporal.NewApplicationErrorWithOptions(head(err.Error()), kind,
		temporal.ApplicationErrorOptions{NonRetryable: !retry, Details: []any{partial}})
}

// classify returns the error's type, which workflows and their retry policies
// rely on, and whether another attempt could go better.
func classify(err error) (kind string, retry bool) {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	timeout, timedOut := errors.AsType[*driver.TimeoutError](err)
	_, exited := errors.AsType[*driver.ExitError](err)
	_, limited := errors.AsType[*teardown.LimitError](err)
	switch {
	case is(errInvalid):
		return "InvalidTask", false
	case is(errAttempts):
		return "TooManyAttempts", false
	case is(teardown.ErrStillRunning, teardown.ErrUnverified): // a retry might meet this agent
		return notEnded, false
	case limited:
		return "LimitExceeded", false
	case timedOut && timeout.Kind == driver.TimeoutTurn:
		return "TurnTimeout", false
	case timedOut:
		return "Stalled", true
	case is(context.Canceled, context.DeadlineExceeded, driver.ErrClosed):
		return "Interrupted", true
	case is(acp.ErrAuthRequired):
		return "AuthRequired", false
	case is(driver.ErrUnsupported, acp.ErrMethodNotFound, acp.ErrInvalidParams, acp.ErrInvalidRequest):
		return "Rejected", false
	case is(driver.ErrProtocol, driver.ErrMessageTooLarge, driver.ErrMessageTooDeep):
		return "Protocol", false
	case exited || is(driver.ErrDisconnected):
		return "AgentExited", true
	}
	return "Failed", true
}
