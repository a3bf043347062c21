package acptemporal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.temporal.io/sdk/activity"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// A server refuses a payload over 2 MB, and JSON spells a byte with up to six.
const (
	maxText = 256 << 10
	maxWord = 2 << 10 // an id, a stop reason or an error's message
)

func (o offer) runTurn(ctx context.Context, task Task) (Result, error) {
	offered, err := o.admit(task)
	if err == nil {
		err = checkAttempt(activity.GetInfo(ctx))
	}
	if err != nil {
		return Result{}, failure(ctx, err, Result{})
	}
	var beat heartbeat
	defer beat.start(ctx)()

	claim, err := claimWorkspace(ctx, offered)
	if err != nil {
		return Result{}, failure(ctx, err, Result{})
	}
	defer func() { claim.release(err) }()

	cfg := offered.Session
	cfg.OnUpdate = func(n driver.SessionUpdate) {
		beat.change(func(p *Progress) { p.Updates++ })
		if hook := offered.Session.OnUpdate; hook != nil {
			hook(n)
		}
	}
	lease, err := offered.Pool.AcquireFor(ctx, cfg)
	if err != nil {
		return Result{}, failure(ctx, err, Result{})
	}
	defer lease.Release()
	if err := claim.recordAgent(lease.Agent().PID()); err != nil {
		return Result{}, failure(ctx, err, Result{})
	}
	reusable := offered.Pool.Config().MaxUses > 1
	var before teardown.Resources
	if reusable {
		before = lease.Agent().Resources()
	}
	var result Result
	session, err := lease.Agent().NewSession(ctx, cfg)
	if err == nil {
		beat.change(func(p *Progress) { p.SessionID = head(session.ID()) })
		var turn driver.Result
		turn, err = session.Run(ctx, driver.Text(task.Prompt))
		result = summarize(session.ID(), turn)
	}
	// The pool would not wait for either Close. The next attempt, or a workflow
	// that cleans up, must not meet this agent still at work.
	if reused := err == nil && reusable && session.Close(ctx) == nil; !reused {
		err = closeAgent(ctx, lease.Agent(), err)
	}
	result.Resources = lease.Agent().Resources()
	result.Resources.CPUSeconds -= before.CPUSeconds
	if err != nil {
		return Result{}, failure(ctx, err, result)
	}
	return result, nil
}

// closeAgent returns the attempt's error. A turn that succeeded fails only for a
// process that is known to be running.
func closeAgent(ctx context.Context, agent *driver.Agent, turnErr error) error {
	err := agent.Close()
	if turnErr != nil || errors.Is(err, teardown.ErrStillRunning) {
		return errors.Join(turnErr, err)
	}
	if err != nil {
		activity.GetLogger(ctx).Warn("The turn succeeded, but its agent was not seen to end cleanly.", "Error", err)
	}
	return nil
}

// checkAttempt bounds a workflow that schedules the activity by name, and so
// does not get the defaults of [RunTurn].
func checkAttempt(info activity.Info) error {
	if info.RetryPolicy != nil && info.RetryPolicy.MaximumAttempts == 0 && info.Attempt > defaultAttempts {
		return fmt.Errorf("%w: %d have failed, and the retry policy sets no MaximumAttempts", errAttempts, defaultAttempts)
	}
	return nil
}

func summarize(id acp.SessionID, turn driver.Result) Result {
	r := Result{SessionID: head(id), StopReason: head(turn.StopReason), Text: turn.Text, Truncated: turn.Truncated, ToolCalls: len(turn.ToolCalls)}
	if turn.Cancelled {
		r.StopReason = acp.StopCancelled // whatever the agent answered
	}
	if cut := len(r.Text) - maxText; cut > 0 { // the conclusion is at the end
		for cut < len(r.Text) && !utf8.RuneStart(r.Text[cut]) {
			cut++
		}
		r.Text, r.Truncated = r.Text[cut:], true
	}
	if turn.Usage != nil {
		r.Usage = new(*turn.Usage)
		r.Usage.Meta = nil
	}
	return r
}

// head bounds a string whose length is the agent's choice. The result is valid
// UTF-8, as Temporal's protocol demands of an error's message.
func head[S ~string](s S) S {
	return S(strings.ToValidUTF8(string(s[:min(len(s), maxWord)]), ""))
}
