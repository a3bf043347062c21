package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// A run is one use of the run command.
type run struct {
	*app
	agentFlags
	resume, format string

	progress *progress
	session  *driver.Session
	turn     *driver.Turn // of a single prompt
	end      ending
}

func (a *app) runCommand() *cobra.Command {
	r := &run{app: a}
	cmd := &cobra.Command{
		Use:   "run [flags] [PROMPT | -] [-- COMMAND [ARG...]]",
		Short: "Give an agent a prompt, or talk with it",
		Long: `Start an agent, give it a prompt, write its reply to stdout, and end it with all
that it started. "-" reads the prompt from stdin. With no prompt, on a terminal,
hold a conversation.

Exit codes: 0 the turn was completed, 1 the agent failed, 2 wrong usage,
3 another stop reason, 4 authentication is needed, 124 a timeout, 130 SIGINT,
143 SIGTERM.`,
		Example: `  acpdrive run --agent stub "hello"
  acpdrive run --agent stub --scenario tour
  git diff | acpdrive run --timeout 5m - -- gemini --acp`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := r.execute(splitAtDash(cmd, args))
			if r.format == formatJSON {
				return r.writeResult(a.verdict(err))
			}
			return err
		},
	}
	r.register(cmd)
	cmd.Flags().StringVar(&r.resume, "resume", "", "go on with the session that has this `id`")
	formatFlag(cmd, &r.format)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			return fmt.Errorf("%w; if that is the prompt, give it on stdin", err)
		}
		return err
	})
	return cmd
}

func (r *run) execute(args, command []string) error {
	l, err := r.prepare(args, command)
	if err != nil {
		return err
	}
	var prompt string
	if len(args) > 0 {
		if prompt, err = r.readPrompt(args[0]); err != nil {
			return err
		}
	}
	r.progress.setActivity("starting")
	r.end, err = r.withAgent(l, func(agent *driver.Agent) error {
		defer r.progress.setActivity("ending the agent")
		attachments, err := r.open(agent, l)
		switch {
		case err != nil:
			return err
		case len(args) == 0:
			return r.converse(attachments)
		}
		return r.promptOnce(append([]acp.ContentBlock{driver.Text(prompt)}, attachments...))
	})
	if r.session != nil {
		<-r.session.Done() // the last update has been shown
	}
	r.progress.endTurn()
	if err == nil && r.turn != nil {
		err = r.judge(r.turn.Wait())
	}
	return r.end.explain(err)
}

// prepare checks all that can be checked before an agent is started.
func (r *run) prepare(args, command []string) (launch, error) {
	switch {
	case len(args) > 1:
		return launch{}, usagef("%d arguments where one prompt belongs: quote the prompt, and put -- before the agent's command", len(args))
	case len(args) == 0 && (r.format == formatJSON || !r.console.Interactive()):
		return launch{}, usagef("no prompt: give one, or - to read it from stdin; a conversation needs a terminal and --format text")
	}
	if r.permissions == "" && r.console.Interactive() {
		r.permissions = permitAsk
	}
	l, err := r.build(r.app, command)
	r.progress = newProgress(r.console, r.permissions, r.format == formatText)
	r.progress.settles = r.settle > 0
	l.options.Features.Notices = true
	l.options.OnEvent, l.session.OnUpdate = r.progress.event, r.progress.update
	if r.format == formatJSON {
		l.session.OnUpdate = r.writeUpdate
	}
	return l, err
}

// open opens the session, and returns the attachments for its first prompt.
func (r *run) open(agent *driver.Agent, l launch) (attachments []acp.ContentBlock, err error) {
	if attachments, err = r.attachments(agent); err != nil {
		return nil, err
	}
	ctx := r.ctx
	if limit := l.options.StartTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, &driver.TimeoutError{Kind: driver.TimeoutStart, After: limit})
		defer cancel()
	}
	if r.resume == "" {
		r.session, err = agent.NewSession(ctx, l.session)
	} else {
		r.session, err = agent.ReopenSession(ctx, acp.SessionID(r.resume), l.session)
	}
	if err != nil {
		return nil, err
	}
	text := "session " + plain.Line(string(r.session.ID()))
	if origin := r.session.Origin(); origin != driver.OriginNew {
		text += " (" + string(origin) + ")"
	}
	if r.format == formatText {
		r.console.Note(console.Line{Text: text, TextStyle: console.Dim})
	}
	return attachments, nil
}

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
	r.progress.setActivity("working")
	if r.turn, err = r.startTurn(prompt); err != nil {
		return err
	}
	defer context.AfterFunc(r.ctx, func() { r.progress.setActivity(cancelling) })()
	select {
	case <-r.turn.Done():
	case <-r.hurry.Done():
	}
	return nil
}

// judge returns an error unless the turn was completed.
func (r *run) judge(result driver.Result, err error) error {
	switch {
	case err != nil:
		return err
	case result.Cancelled:
		return &codedError{exitStopped, errors.New("the turn was cancelled")}
	case result.StopReason == "":
		return &codedError{exitStopped, errors.New("the turn ended with no stop reason")}
	case !result.Completed():
		return &codedError{exitStopped, fmt.Errorf("the turn ended with %s", plain.Line(string(result.StopReason)))}
	case result.Empty:
		r.warnf("the turn had no reply and no tool call; some agents end one so when their model fails")
	}
	return nil
}
