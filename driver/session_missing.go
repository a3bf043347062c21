package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// ErrSessionNotFound says that the agent has no stored session with the id. It
// comes from reopening, restoring, forking or deleting one, and the error also
// holds the agent's own [*acp.Error]. Most agents store a session only once it has
// had a prompt, and some look only among the sessions of the same directory.
var ErrSessionNotFound = errors.New("no such session")

// A missingSessionError adds ErrSessionNotFound to the agent's answer.
type missingSessionError struct{ answer error }

func (e *missingSessionError) Error() string {
	return fmt.Sprintf("%v: %v", ErrSessionNotFound, e.answer)
}

func (e *missingSessionError) Unwrap() []error { return []error{ErrSessionNotFound, e.answer} }

// markIfMissing takes the error of a request about a stored session. dir is the
// directory that the request named, if any.
func (a *Agent) markIfMissing(ctx context.Context, err error, id acp.SessionID, dir string) error {
	answer, _ := errors.AsType[*acp.Error](err)
	if !refused(ctx, err) {
		return err
	}
	switch ext.MissingSession(answer, id) {
	case ext.Unrelated:
		return err
	case ext.MissingUnlessListed:
		for stored, failed := range a.ListSessions(ctx, dir) {
			if failed != nil || stored.SessionID == id {
				return err
			}
		}
	}
	return &missingSessionError{err}
}

// unmarked returns err without ErrSessionNotFound.
func unmarked(err error) error {
	if missing, ok := errors.AsType[*missingSessionError](err); ok {
		return missing.answer
	}
	return err
}
