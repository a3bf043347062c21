package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/passthrough"
	"github.com/acpdrive/acpdrive/teardown"
)

// A shell's codes for a command that did not start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// execPrefix tells exec's own lines from its command's, on the stderr that they share.
const execPrefix = "acpdrive: "

// errPassedOn comes with the status of exec's command, and is not shown.
var errPassedOn = errors.New("the command failed")

// execFlags are those of agentFlags that have nothing to do with ACP.
type execFlags struct {
	processFlags
	confineFlags
	resourceFlags
	grace grace
}

func (a *app) execCommand() *cobra.Command {
	var flags execFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] [-- COMMAND [ARG...]]",
		Short: "Run an agent for another client, and leave nothing of it running",
		Long: `Run a command with its standard streams passed through; exit with its status.
When it exits, its input closes, its output is gone, or exec is signalled or
killed, it is ended with all that it started. Its workspace is this directory,
unless that is or holds your home directory.`,
		Example: "  acpdrive exec --agent claude --max-memory 4GiB\n  ssh host 'cd project && acpdrive exec --confine -- claude-agent-acp'",
		RunE: func(cmd *cobra.Command, args []string) error {
			a.log = slog.New(&logHandler{console: a.console, prefix: execPrefix})
			own, command := splitAtDash(cmd, args)
			if len(own) > 0 {
				return usagef("unexpected argument %q: put -- before the command", own[0])
			}
			run, stop, err := flags.build(a, command)
			if errors.Is(err, errNotInPath) {
				return &codedError{exitNotFound, err}
			} else if err != nil {
				return err
			}
			return a.exec(run, stop)
		},
	}
	flags.defineCommand(cmd)
	flags.confineFlags.define(cmd)
	flags.resourceFlags.define(cmd)
	groupLimits.define(cmd, func(set *pflag.FlagSet) {
		set.Var(&flags.grace, "grace", "each `wait` to end it (default 3s to 5s)")
	})
	return cmd
}

func (f *execFlags) build(a *app, command []string) (run teardown.Command, stop teardown.Options, err error) {
	var l launch
	if l.command, err = f.command(command); err != nil {
		return run, stop, err
	}
	if l.options, err = f.options(a); err != nil {
		return run, stop, err
	}
	if l.session.Dir, err = filepath.Abs("."); err != nil {
		return run, stop, err
	}
	// ssh starts in the home directory, whose files decide what the user runs next.
	home, _ := os.UserHomeDir()
	f.notInDir = home != "" && liesIn(home, l.session.Dir)
	// The client has the policy, so the agent must be able to write and must go on asking.
	if err := f.apply(a, &l, f.knownAgent(l.command.Path), permitAsk); err != nil {
		return run, stop, err
	}
	if c := l.command.Confine; f.notInDir && (c.Writes || c.Reads) && len(f.allowWrite)+len(f.allowRead) == 0 {
		a.warnf("--confine grants no workspace, since %q is or holds your home directory. Add --allow-write PROJECT, or start there: ssh HOST 'cd PROJECT && acpdrive exec ...'", l.session.Dir)
	}
	stop = l.options.Teardown
	stop.Logger, stop.ExitGrace, stop.TermGrace = a.log, time.Duration(f.grace.duration), time.Duration(f.grace.duration)
	c := l.command
	return teardown.Command{Path: c.Path, Args: c.Args, Env: c.Env.Environ(), Confine: c.Confine, Limits: f.limits}, stop, nil
}

// knownAgent returns the built-in agent that --agent names or whose program this is, or "".
func (f *processFlags) knownAgent(program string) string {
	for name, p := range presets {
		if f.agent == "" && p.command[0] == filepath.Base(program) {
			return name
		}
	}
	return f.agent
}

func (a *app) exec(cmd teardown.Command, stop teardown.Options) error {
	p, err := passthrough.Start(cmd, stop)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return &codedError{exitNotFound, err}
	case err != nil:
		return &codedError{exitCannotRun, err}
	}
	why := p.Wait(a.ctx)
	report, left := p.Stop(a.killCtx)
	if why != nil && (report.EndedBy == teardown.StepTerm || report.EndedBy == teardown.StepKill) {
		a.console.Note(console.Line{Text: execPrefix + fmt.Sprintf("%v, so the command was signalled", why), TextStyle: console.Dim})
	}
	if n := len(report.Swept); n > 0 {
		a.console.Note(console.Line{Text: execPrefix + fmt.Sprintf("ended what the command left running: %d, the first %v", n, report.Swept[0]), TextStyle: console.Dim})
	}
	switch code, known := passthrough.ExitCode(report.Exit); {
	case left != nil && !onlyUnverified(left):
		return errors.Join(p.LimitErr(), fmt.Errorf("%w: %w", errCleanUp, left))
	case p.LimitErr() != nil:
		return p.LimitErr()
	case !known:
		return fmt.Errorf("the command %v", report.Exit)
	case code != 0:
		return &codedError{code, errPassedOn}
	}
	return nil
}
