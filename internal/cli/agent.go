package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/cli/plain"
	"github.com/acpdrive/acpdrive/teardown"
)

// withAgent starts an agent, has use use it, and ends it. The report is nil if
// no process was started. The error is ready to be shown.
func (a *app) withAgent(l launch, use func(*driver.Agent) error) (*teardown.Report, error) {
	var exit atomic.Pointer[driver.Event] // a failed Start returns neither agent nor report
	onEvent := l.options.OnEvent
	l.options.OnEvent = func(event driver.Event) {
		if event.Kind == driver.EventExit {
			exit.Store(&event)
		} else if onEvent != nil {
			onEvent(event)
		}
	}
	agent, err := driver.Start(a.ctx, l.command, &l.options)
	if err != nil {
		if event := exit.Load(); event != nil {
			return event.Report, explain(err, event.Agent, event.Report)
		}
		return nil, err
	}
	err = use(agent)
	report, left := agent.Shutdown(a.hurry)
	if err = explain(err, agent, &report); left != nil {
		err = errors.Join(err, fmt.Errorf("%w: %w", errCleanUp, left))
	}
	return &report, err
}

// explain adds what the user needs in order to act on an error.
func explain(err error, agent *driver.Agent, report *teardown.Report) error {
	if auth, ok := errors.AsType[*driver.AuthError](err); ok && len(auth.Methods) > 0 {
		return fmt.Errorf("%w\nSign in with one of:\n%s", err, authAdvice(auth.Methods))
	}
	if _, told := errors.AsType[*driver.ExitError](err); told || exitCode(err) != exitFailure || errors.Is(err, driver.ErrUnsupported) {
		return err
	}
	err = fmt.Errorf("%w\nThe agent then %s.", err, strings.Replace(report.Exit.String(), "killed", "was killed", 1)) //nolint:staticcheck // a sentence for people
	if tail := strings.TrimSpace(agent.Stderr()); tail != "" && !errors.Is(err, driver.ErrDisconnected) {
		err = fmt.Errorf("%w Its stderr ends:\n%s", err, tail)
	}
	return err
}

func authAdvice(methods []driver.AuthMethod) string {
	var lines []string
	for _, m := range methods {
		line := fmt.Sprintf("  --auth %s  (%s)", shellWords(string(m.ID)), m.Name)
		if m.Command != nil {
			line = fmt.Sprintf("  %s  (%s: run this first, in a terminal)", shellWords(append([]string{m.Command.Path}, m.Command.Args...)...), m.ID)
		}
		lines = append(lines, plain.Line(line))
	}
	return strings.Join(lines, "\n")
}

// shellWords joins words so that a POSIX shell reads them back as they are.
func shellWords(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_-+=.,/:@%") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
