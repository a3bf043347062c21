package teardown

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
)

func TestPanicInAHookIsLoggedAndStopsNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace, opts.TermGrace = brief, brief
		opts.OnSignal = func(Signal) { panic("in OnSignal") }
		cmd := sh(stubborn)
		cmd.Hangup = func() { panic("in Hangup") }
		s := startOn(t, native, cmd, opts)
		s.ready(1)
		equal(t, byKill, s.stop().Exit)
		equal(t, 3, len(s.sent()))
		contains(t, s.logged(), "in OnSignal")
		eventually(t, "Hangup's panic in the log", func() bool { return strings.Contains(s.logged(), "in Hangup") })
	})
}

type panicWriter struct{}

func (panicWriter) Write([]byte) (int, error) { panic("in the handler") }

func init() {
	helpers["bad log"] = func() {
		os.Stderr = os.Stdout
		p, err := Start(Command{Path: "sleep", Args: []string{"600"}}, &Options{Logger: slog.New(slog.NewTextHandler(panicWriter{}, nil))})
		if err == nil {
			_, err = p.Stop(ended()) // KILL is logged
		}
		fmt.Println("stopped:", err)
	}
}

func TestPanicInTheLogHandlerGoesToStderr(t *testing.T) {
	s := startOn(t, native, helperCommand("bad log"), Options{})
	out, err := io.ReadAll(s.lines)
	must(t, err)
	contains(t, string(out), "the log handler panicked: in the handler", "stopped: <nil>")
}
