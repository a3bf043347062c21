package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/teardown"
)

// An ending is what remains of an agent. It is zero if no process was started.
type ending struct {
	agent  *driver.Agent
	report *teardown.Report
	left   error // what could not be ended or written
}

// withAgent starts an agent, has use use it, and ends it.
func (a *app) withAgent(l launch, use func(*driver.Agent) error) (ending, error) {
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
			return ending{agent: event.Agent, report: event.Report}, err
		}
		return ending{}, err
	}
	err = use(agent)
	report, left := agent.Shutdown(a.hurry)
	return ending{agent, &report, left}, err
}

// explain returns the command's error, with what the user needs to act on it.
func (e ending) explain(err error) error {
	auth, _ := errors.AsType[*driver.AuthError](err)
	_, exited := errors.AsType[*driver.ExitError](err) // which says it all
	switch {
	case auth != nil && len(auth.Methods) > 0:
		err = fmt.Errorf("%w\nSign in with one of:\n%s", err, authAdvice(auth.Methods))
	case e.report != nil && exitCode(err) == exitFailure && !exited && !errors.Is(err, driver.ErrUnsupported):
		err = fmt.Errorf("%w\nat teardown: agent %s", err, e.report.Exit)
		if tail := strings.TrimSpace(e.agent.Stderr()); tail != "" && !errors.Is(err, driver.ErrDisconnected) {
			err = fmt.Errorf("%w; its stderr ends:\n%s", err, tail)
		}
	}
	if e.left != nil {
		return errors.Join(err, fmt.Errorf("%w: %w", errCleanUp, e.left))
	}
	return err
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

// commandLine spells a command for a shell, with the variables that it sets.
// The user's own credentials are left out, since errors end up in logs.
func commandLine(cmd *driver.Command) string {
	words := driver.Env{Allow: []string{}, Set: cmd.Env.Set}.Environ()
	secrets := transcript.Credentials(append(transcript.ArgumentPairs(cmd.Args), words...))
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	if len(words) > 0 {
		words = slices.Insert(words, 0, "env", "--")
	}
	words = slices.Concat(words, []string{cmd.Path}, cmd.Args)
	for i := range words {
		for _, secret := range secrets {
			words[i] = strings.ReplaceAll(words[i], secret, transcript.Redacted)
		}
	}
	return shellWords(words...)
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
