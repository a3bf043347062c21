package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/teardown"
)

// An ending is what remains of an agent. It is zero if no process was started.
type ending struct {
	agent  *driver.Agent
	report *teardown.Report
	left   error // what could not be ended or written

	neverReady bool // the handshake failed
}

// withAgent starts an agent, has use use it, and ends it.
func (a *app) withAgent(l launch, use func(*driver.Agent) error) (ending, error) {
	var exit atomic.Pointer[driver.Event] // a failed Start returns neither agent nor report
	onEvent := l.options.OnEvent
	l.options.OnEvent = func(event driver.Event) {
		if event.Kind == driver.EventExit {
			exit.Store(&event)
		}
		onEvent(event)
	}
	agent, err := driver.Start(a.ctx, l.command, &l.options)
	if err != nil {
		if event := exit.Load(); event != nil {
			return ending{agent: event.Agent, report: event.Report, neverReady: true}, err
		}
		return ending{}, err
	}
	err = use(agent)
	report, left := agent.Shutdown(a.hurry)
	return ending{agent: agent, report: &report, left: left}, err
}

// tellEnded says what teardown had to end. It follows the last teardown.
func (a *app) tellEnded(log *audit.Log) {
	if ended := log.Ended().String(); ended != "" {
		a.console.Note(console.Line{Text: "ended at teardown: " + ended, TextStyle: console.Dim})
	}
}

// explain returns the command's error, with what the user needs to act on it.
func (e ending) explain(err error) error {
	auth, _ := errors.AsType[*driver.AuthError](err)
	_, exited := errors.AsType[*driver.ExitError](err)
	switch code := exitCode(err); {
	case auth != nil && len(auth.Methods) > 0:
		err = fmt.Errorf("%w\nSign in with one of:\n%s", e.withStderr(err, "\nthe agent's"), authAdvice(auth.Methods))
	case exited, errors.Is(err, driver.ErrUnsupported): // the error says it all
	case code == exitFailure && e.report != nil:
		err = e.withStderr(fmt.Errorf("%w\nat teardown: agent %s", err, e.report.Exit), "; its")
	case code == exitStopped, code == exitTimeout, code == exitAuth:
		err = e.withStderr(err, "\nthe agent's")
	}
	if e.left != nil && !onlyUnverified(e.left) {
		return errors.Join(err, fmt.Errorf("%w: %w", errCleanUp, e.left))
	}
	return err
}

// withStderr adds the end of the agent's stderr to err, unless err quotes it.
func (e ending) withStderr(err error, whose string) error {
	if e.agent == nil {
		return err
	}
	tail := strings.TrimSpace(plain.Strip(e.agent.Stderr()))
	const sample = 200
	mayQuote := e.neverReady || errors.Is(err, driver.ErrDisconnected)
	if tail == "" || mayQuote && strings.Contains(err.Error(), tail[max(0, len(tail)-sample):]) {
		return err
	}
	return fmt.Errorf("%w%s stderr ends:\n%s", err, whose, tail)
}

// onlyUnverified reports whether every cause of err is teardown.ErrUnverified.
// Teardown has logged each as a warning, and they do not change the exit code.
func onlyUnverified(err error) bool {
	switch wrapper := err.(type) { //nolint:errorlint // this walks the tree itself
	case interface{ Unwrap() error }:
		return onlyUnverified(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(wrapper.Unwrap(), func(err error) bool { return !onlyUnverified(err) })
	}
	return errors.Is(err, teardown.ErrUnverified)
}

func authAdvice(methods []driver.AuthMethod) string {
	var lines []string
	for _, m := range methods {
		line := fmt.Sprintf("  --auth %s  (%s)", shellWords(string(m.ID)), m.Name)
		if m.Command != nil {
			line = fmt.Sprintf("  %s  (%s: run this first, in a terminal)", commandLine(m.Command), m.ID)
		}
		lines = append(lines, plain.Line(line))
	}
	return strings.Join(lines, "\n")
}
