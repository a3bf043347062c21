package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// formatFinal is the --format that writes only the last message of the reply.
const formatFinal = "final"

// A run is one use of the run command.
type run struct {
	*app
	agentFlags
	resume, format string
	continues      bool

	progress *view.Progress
	audit    *audit.Log
	findings audit.Findings // of the latest turn
	refusals int            // in all turns
	session  *driver.Session
	turn     *driver.Turn // of a single prompt
	end      ending

	history    history
	toldStderr string
}

func (a *app) runCommand() *cobra.Command {
	r := &run{app: a}
	cmd := &cobra.Command{
		Use:   "run [flags] [PROMPT] [-] [-- COMMAND [ARG...]]",
		Short: "Give an agent a prompt, or talk with it",
		Long: `Start an agent, give it a prompt, write its reply to stdout, and end it with all
that it started. "-" adds stdin to the prompt. With no prompt, on a terminal,
hold a conversation.

Exit codes: 0 the turn was completed, 1 the agent failed, 2 wrong usage,
3 another stop reason, 4 authentication is needed, 5 a limit on memory or
processes, 6 a refusal (if asked for), 124 a timeout, 130 SIGINT, 143 SIGTERM.`,
		Example: `  acpdrive run --agent stub "hello"
  acpdrive run --agent stub --scenario tour
  git diff | acpdrive run --timeout 5m "Review this" - -- gemini --acp`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := r.execute(splitAtDash(cmd, args))
			if r.format == formatJSON {
				return r.writeResult(a.finalError(err))
			}
			return err
		},
	}
	r.register(cmd)
	cmd.Flags().BoolVar(&r.continues, "continue", false, "go on with this agent's last session in this directory")
	cmd.Flags().StringVar(&r.resume, "resume", "", "go on with the session that has this `id`")
	r.format = formatText
	choiceFlag(cmd, &r.format, "format", "the `kind` of output: text, json, or final for only\nthe last message", formatText, formatJSON, formatFinal)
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
	prompt, err := r.readPrompt(args)
	if err != nil {
		return err
	}
	r.progress.SetActivity("starting")
	r.end, err = r.withAgent(l, func(agent *driver.Agent) error {
		defer r.progress.SetActivity("ending the agent")
		attachments, err := l.attachmentBlocks(agent)
		if err == nil {
			err = r.openSession(agent, l.session, len(args) == 0)
		}
		switch {
		case err != nil:
			return err
		case len(args) == 0:
			return r.converse(attachments)
		}
		r.notePrompt(prompt)
		return r.promptOnce(append([]acp.ContentBlock{driver.Text(prompt)}, attachments...))
	})
	if r.session != nil {
		<-r.session.Done() // the last update has been shown
	}
	r.progress.EndTurn()
	if r.turn != nil {
		r.warnOfUnreadStdin() // its writer may have been slow
		result, turnErr := r.finishTurn(r.turn)
		if n := len(result.Messages); n > 0 && r.format == formatFinal {
			r.console.Reply(result.Messages[n-1])
		}
		if result.Truncated && r.format == formatFinal {
			r.warnf("the reply was too large to keep whole, so the last message may be cut short or missing")
		}
		err = r.turnError(result, turnErr)
	}
	r.tellEnded(r.audit)
	if err == nil && r.failOnRefusal && r.refusals > 0 {
		err = &codedError{exitRefused, fmt.Errorf("tool calls refused: %d", r.refusals)}
	}
	return r.end.explain(err)
}

// prepare checks all that can be checked before an agent is started.
func (r *run) prepare(args, command []string) (launch, error) {
	if err := checkPromptArgs(args); err != nil {
		return launch{}, err
	}
	if len(args) == 0 && (r.format != formatText || !r.console.Interactive()) {
		return launch{}, usagef("no prompt: give one, or - to read it from stdin; a conversation needs a terminal and --format text")
	}
	if r.permissions == "" && r.console.Interactive() {
		r.permissions = permitAsk
	}
	if err := r.findSession(command); err != nil {
		return launch{}, err
	}
	l, err := r.build(r.app, command)
	if err != nil {
		return l, err
	}
	r.audit = l.audit
	r.progress = view.NewProgress(view.Config{
		Console: r.console, Audit: r.audit, RefusalReason: r.refusalReason(),
		NoStatus: r.format == formatJSON, NoReply: r.format == formatFinal, Settles: r.settle > 0,
	})
	l.options.Features.Notices = true
	r.audit.OnVerdict = r.progress.Verdict
	l.session.OnUpdate = func(n driver.SessionUpdate) {
		r.history.takeReplay(n)
		r.progress.Update(n)
	}
	if r.format == formatJSON {
		l.session.OnUpdate = r.writeUpdate
	}
	r.history.stateDir = l.options.Teardown.StateDir
	r.history.secrets.Add(slices.Concat(l.options.Secrets, redact.Credentials(l.command.Env.Environ()))...)
	return l, nil
}
