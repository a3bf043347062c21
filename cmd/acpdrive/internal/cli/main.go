package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/version"
	"github.com/acpdrive/acpdrive/stubagent"
)

// stubCommand is the subcommand that makes this binary the stub agent.
const stubCommand = "stub"

// An app is what all subcommands share.
type app struct {
	*signals
	console *console.Console
	log     *slog.Logger
	args    []string // as they were given

	stdinUsed bool // it has been read, or warned of
}

// Main runs the command with args, which lack the program's name. It takes
// over the standard streams and signals, and returns the status to exit with
// at once. The caller has called teardown.KeeperMain.
func Main(args []string) int {
	if len(args) > 0 && args[0] == stubCommand {
		return stubagent.Main(args[1:]) // before any signal is caught: those are the scenario's
	}
	a := &app{signals: catchSignals(), args: args}
	a.console = console.Open(console.Config{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Cancelled: a.ctx.Done(), Killed: a.killCtx.Done(),
		OnStdoutError: func(err error) { a.leave(stdoutError(err)) },
	})
	defer a.console.Close()
	a.log = slog.New(&logHandler{console: a.console})

	err := a.execute(args)
	a.console.EndReply()
	a.console.FlushStdout()
	if err = a.finalError(err); err != nil && exitCode(err) != exitClosedPipe && !errors.Is(err, errPassedOn) {
		first, rest, more := strings.Cut(strings.TrimSpace(plain.Strip(err.Error())), "\n")
		a.console.Note(console.Line{Mark: "acpdrive: ", MarkStyle: console.Red, Text: first})
		if more {
			a.console.Note(console.Line{Mark: "  ", Text: rest})
		}
	}
	return exitCode(err)
}

// finalError puts a signal or a lost stdout before whatever else went wrong.
func (a *app) finalError(err error) error {
	switch cause := context.Cause(a.ctx); {
	case cause == nil:
		return err
	case errors.Is(err, errCleanUp):
		return &codedError{exitCode(cause), err}
	default:
		return cause
	}
}

func (a *app) execute(args []string) error {
	parsed := false
	root := &cobra.Command{
		Use:               "acpdrive",
		Short:             "Run coding agents over the Agent Client Protocol, and leave nothing running",
		Example:           `  acpdrive run --agent stub "hello"`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DefaultShellCompDirective: new(cobra.ShellCompDirectiveNoFileComp)},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := refuseEmpty(cmd)
			parsed = err == nil
			return err
		},
	}
	useGroupedHelp(root)
	run := a.runCommand()
	root.AddCommand(run, a.batchCommand(), a.sessionsCommand(), a.infoCommand(), a.execCommand(), a.psCommand(), a.reapCommand(), stubListing())
	if len(args) > 0 && args[0] == run.Name() {
		args = markProse(run.Flags(), args)
	}
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetOut(a.console)
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Left alone, it answers an unknown shell with its help, which the shell would then run.
		completion.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
	}
	cmd, err := root.ExecuteC()
	if err != nil && !parsed {
		message := strings.Join(strings.Fields(err.Error()), " ") // cobra's suggestions take several lines
		return usagef("%s (see %s --help)", message, cmd.CommandPath())
	}
	return err
}

// stubListing puts the stub in the help. Main runs the stub before cobra sees
// the arguments, so only "help stub" gets here.
func stubListing() *cobra.Command {
	cmd := &cobra.Command{Use: stubCommand, Short: "Be a scripted agent that needs no model, or replay a transcript", Run: func(*cobra.Command, []string) {}}
	cmd.SetHelpFunc(func(*cobra.Command, []string) { stubagent.Main([]string{"--help"}) })
	return cmd
}

// warnf tells the user of something that does not stop the command.
func (a *app) warnf(format string, args ...any) { a.log.Warn(fmt.Sprintf(format, args...)) }
