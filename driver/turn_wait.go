package driver

import (
	"context"
	"time"

	"github.com/acpdrive/acpdrive/driver/internal/hooks"
)

// Wait waits for the turn to end and returns its result, which holds the work
// done so far even when there is an error. It may be called many times.
//
// The error is nil if the agent answered, with any stop reason, or answered a
// [Turn.Cancel]. Otherwise it holds one or both of:
//   - why the turn was cancelled: the context's error, a [*TimeoutError] or [ErrClosed];
//   - what went wrong: an [*ExitError], an [*acp.Error] or [ErrUnresponsive].
//
// Wait also waits until [SessionConfig.OnUpdate] has seen the turn's updates. It
// stops waiting for OnUpdate in three cases, each after [Options.CancelGrace]:
//   - A call of OnUpdate was already running when Wait was called, and has still
//     not returned. That call may be waiting for Wait. There is a warning, and
//     later waits skip that call at once.
//   - The prompt's context has ended.
//   - OnUpdate is stuck, and the turn was cancelled, or its Timeout has passed,
//     or the session has ended.
//
// Any other stuck call is logged and waited for. If OnUpdate may block on the
// goroutine that waits, use [Turn.WaitContext].
func (t *Turn) Wait() (Result, error) { return t.WaitContext(context.Background()) }

// WaitContext is Wait, but returns ctx's error if ctx ends first. That does not
// cancel the turn, which can be waited for again. The result is empty unless the
// turn has ended.
func (t *Turn) WaitContext(ctx context.Context) (Result, error) {
	return t.wait(ctx, t.session.hook.Arrive())
}

func (t *Turn) wait(ctx context.Context, waiter hooks.Waiter) (Result, error) {
	t.count(&t.waiting, +1)
	defer t.count(&t.waiting, -1)
	select {
	case <-t.done:
	case <-ctx.Done():
		select {
		case <-t.done:
		default:
			return Result{}, contextError(ctx)
		}
	}
	s, a := t.session, t.session.agent
	var interrupted error
	logged := false
	giveUp := func() bool {
		trouble := t.inTrouble()
		if !trouble && !logged {
			logged = true
			a.log.Warn("a turn has ended, and Wait is held up by a call of OnUpdate; if that call waits for Wait, use WaitContext", "session", string(s.id))
		}
		return trouble
	}
	switch s.hook.Await(waiter, t.caughtUp, hooks.Limits{Grace: a.opts.CancelGrace, Now: ctx.Done(), Soon: t.ctx.Done(), GiveUp: giveUp}) {
	case hooks.Interrupted:
		interrupted = contextError(ctx)
	case hooks.Overlapped:
		a.warn(s, WarningHookSkipped, "a wait for a turn did not wait for OnUpdate", "one call of OnUpdate began before the wait and outlasted CancelGrace")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.result, both(both(t.err, t.panicked), interrupted)
}

// inTrouble reports whether a stuck OnUpdate is no longer worth waiting for.
func (t *Turn) inTrouble() bool {
	s := t.session
	s.mu.Lock()
	limit := t.timeLimit()
	s.mu.Unlock()
	return t.result.Cancelled || s.Err() != nil || limit > 0 && time.Since(t.began) >= limit
}
