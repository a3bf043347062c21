package acptemporal

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// A server refuses a payload over 2 MB, and JSON spells a byte with up to six.
const (
	maxText = 256 << 10
	maxWord = 2 << 10 // an id, a stop reason or an error's message
)

func (o offer) runTurn(ctx context.Context, task Task) (Result, error) {
	offered, err := o.admit(task)
	if err != nil {
		return Result{}, failure(ctx, err, Result{})
	}
	var beat heartbeat
	defer beat.start(ctx)()

	cfg := offered.Session
	cfg.OnUpdate = func(n driver.SessionUpdate) {
		beat.change(func(p *Progress) { p.Updates++ })
		if hook := offered.Session.OnUpdate; hook != nil {
			hook(n)
		}
	}
	var result Result
	err = offered.Pool.Do(ctx, func(ctx context.Context, agent *driver.Agent) error {
		session, err := agent.NewSession(ctx, cfg)
		if err == nil {
			beat.change(func(p *Progress) { p.SessionID = head(session.ID()) })
			var turn driver.Result
			turn, err = session.Run(ctx, driver.Text(task.Prompt))
			result = summarize(session.ID(), turn)
		}
		if err != nil {
			// The pool would not wait, and the next attempt, or a workflow that
			// cleans up, must not meet this agent still at work.
			err = errors.Join(err, agent.Close())
		}
		return err
	})
	if err != nil {
		return Result{}, failure(ctx, err, result)
	}
	return result, nil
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
