package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/teardown"
)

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
