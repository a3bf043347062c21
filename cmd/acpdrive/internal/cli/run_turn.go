package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/batch"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// startTurn starts a turn whose updates are shown by the session's hook. The
// turn's own copy of them is thrown away, or it would overflow in a long one.
func (r *run) startTurn(prompt []acp.ContentBlock) (*driver.Turn, error) {
	turn, err := r.session.Prompt(r.ctx, prompt...)
	if err == nil {
		go turn.Updates()(func(acp.Update) bool { return true })
	}
	return turn, err
}

// promptOnce returns when the turn has ended, even if its updates still wait
// for a slow reader: the agent must not.
func (r *run) promptOnce(prompt []acp.ContentBlock) (err error) {
	r.warnOfUnreadStdin()
	r.progress.SetActivity("working")
	if r.turn, err = r.startTurn(prompt); err != nil {
		return err
	}
	defer context.AfterFunc(r.ctx, func() { r.progress.SetActivity(view.Cancelling) })()
	select {
	case <-r.turn.Done():
	case <-r.killCtx.Done():
	}
	return nil
}

// finishTurn returns the result of a turn that has ended, and takes note of it.
func (r *run) finishTurn(turn *driver.Turn) (driver.Result, error) {
	result, err := turn.Wait()
	r.noteReply(result)
	r.findings = r.audit.Take(turn)
	r.refusals += len(r.findings.Refused)
	if len(r.findings.Unasked) > 0 {
		r.console.Note(view.UnaskedLine(r.findings.Unasked, r.policy()))
	}
	return result, err
}

// turnError returns an error unless the turn was completed.
func (r *run) turnError(result driver.Result, err error) error {
	switch {
	case err != nil:
		return err
	case result.Cancelled:
		return &codedError{exitStopped, errors.New("the turn was cancelled")}
	case r.findings.EndedTurn(result) && r.failOnRefusal:
		return nil // the refusal is what the caller wants to hear of
	case r.findings.EndedTurn(result):
		return &codedError{exitStopped, errors.New("the agent stopped, because a tool call was refused")}
	case result.StopReason == "":
		return &codedError{exitStopped, errors.New("the turn ended with no stop reason")}
	case !result.Completed():
		return &codedError{exitStopped, fmt.Errorf("the turn ended with %s", plain.Line(string(result.StopReason)))}
	case result.Empty:
		r.warnf("the turn had no reply and no tool call; some agents end one so when their model fails")
		r.tellStderr()
	}
	return nil
}

// tellStderr shows what the agent has written to its stderr since the last call.
func (r *run) tellStderr() {
	time.Sleep(batch.StderrLag)
	tail := r.session.Agent().Stderr()
	if news := strings.TrimSpace(plain.Strip(strings.TrimPrefix(tail, r.toldStderr))); news != "" {
		r.console.Note(console.Line{Text: "the agent's stderr ends:"}, console.Line{Mark: "  ", Text: news, TextStyle: console.Dim})
	}
	r.toldStderr = tail
}
