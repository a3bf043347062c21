package stubagent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	plaintext "github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/stubagent/internal/control"
)

const usage = `Usage: stubagent [--scenario NAME|FILE]
       stubagent --replay FILE [--real-time]
       stubagent --list

A scripted ACP agent on stdin and stdout. With no flag it echoes each prompt.

  --scenario NAME|FILE  play a built-in scenario, or one from a YAML file
  --replay FILE         play the agent's side of a recorded transcript
  --real-time           keep the recorded pauses
  --list                name the built-in scenarios

The exit status is the scenario's; else 0, 1 for a failure such as a client
that departs from the replay, or 2 for a bad flag or scenario.
`

type flags struct {
	scenario, replay string
	realTime, list   bool
	// These two are for the stub's own use, and not in the usage.
	control, child string
}

func parseFlags(args []string) (flags, error) {
	var f flags
	set := flag.NewFlagSet("stubagent", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.StringVar(&f.scenario, "scenario", "", "")
	set.StringVar(&f.replay, "replay", "", "")
	set.BoolVar(&f.realTime, "real-time", false, "")
	set.BoolVar(&f.list, "list", false, "")
	set.StringVar(&f.control, "control", "", "")
	set.StringVar(&f.child, "child", "", "")
	err := set.Parse(args)
	set.Visit(func(given *flag.Flag) {
		if err == nil && given.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", given.Name)
		}
	})
	switch {
	case err != nil:
	case set.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; name a scenario with --scenario", set.Arg(0))
	case f.scenario != "" && f.replay != "":
		err = errors.New("give --scenario or --replay, not both")
	case f.realTime && f.replay == "":
		err = errors.New("--real-time needs --replay")
	}
	return f, err
}

// Main is the stubagent command: it takes over the process's standard streams
// and signals, and returns the status to exit with at once.
//
// args are the flags, without the program's name. They must be the last
// elements of [os.Args]. To start a [Child], the stub runs this program again
// with the elements before args, followed by flags of its own.
func Main(args []string) int {
	f, err := parseFlags(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case err != nil:
		return failure(2, err)
	case f.list:
		return failure(1, list(os.Stdout))
	case f.child != "":
		return failure(1, runAsChild(f, args))
	}
	scenario := Scenario{Replay: f.replay, RealTime: f.realTime}
	if f.scenario != "" {
		if scenario, err = Load(f.scenario); err != nil {
			return failure(2, err)
		}
	}
	return serveProcess(scenario, f.control, args)
}

// failure returns status after printing err, or 0 if there is none.
func failure(status int, err error) int {
	if err == nil {
		return 0
	}
	// It may quote a file, a file's name or the client.
	for line := range strings.SplitSeq("stubagent: "+err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, plaintext.Line(line))
	}
	return status
}

func onHangUp() { os.Exit(1) }

func serveProcess(scenario Scenario, socket string, args []string) int {
	// A client that closes its end is for the scenario to deal with.
	signal.Ignore(syscall.SIGPIPE)
	if scenario.IgnoreTerm {
		signal.Ignore(syscall.SIGTERM)
	}
	// Without a timer pending, the runtime ends a stub that hangs as deadlocked.
	defer time.AfterFunc(100*365*24*time.Hour, func() {}).Stop()

	watcher, err := control.Dial(socket, control.Stub, onHangUp)
	if err != nil {
		return failure(1, err)
	}
	options := &Options{Stderr: os.Stderr, startChild: func(c Child) (int, error) { return c.start(socket, args, os.Stdin) }}
	if watcher != nil {
		options.OnReceive = func(frame []byte) { watcher.Report(control.Received, frame) }
		options.OnMark = func(name string) { watcher.Report(control.Marked, []byte(name)) }
		options.OnPause = watcher.Pause
	}
	err = Serve(context.Background(), os.Stdin, os.Stdout, scenario, options)
	if exit, ok := errors.AsType[*ExitError](err); ok {
		if exit.killed {
			signalSelf(os.Kill)
		}
		return exit.Status
	} else if err != nil {
		watcher.Report(control.Failed, []byte(err.Error()))
	}
	return failure(1, err)
}

// signalSelf returns only where the signal cannot end the process.
func signalSelf(sig os.Signal) {
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(sig) == nil {
		time.Sleep(time.Second) // another thread may be the one to take it
	}
}

func list(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, name := range Builtins() {
		scenario, err := Load(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\n", name, scenario.Description)
	}
	return table.Flush()
}
