package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// AskWatchers returns a policy that waits for [Session.Answer]. Watchers see the
// question as an [EntryQuestion], however late they join. To bound the wait, pass
// the policy to [Ask]. Without [SessionConfig.WatchBytes] it fails, which refuses.
func AskWatchers() Policy {
	return func(ctx context.Context, r PermissionRequest) (Decision, error) {
		if r.Session == nil || r.Session.sequence == nil {
			return Decision{}, errNotWatchable
		}
		open, err := r.Session.openQuestion(r.Cursor)
		if err != nil {
			return Decision{}, err
		} else if open.entry.Kind != EntryQuestion {
			return Decision{}, errors.New("watchers cannot be shown the question, because it could not be redacted")
		}
		select {
		case decision := <-open.decisions:
			return decision, nil
		case <-ctx.Done():
			return Decision{}, contextError(ctx)
		}
	}
}

// Answer gives a decision to the [AskWatchers] policy that waits on a question,
// and returns when the policy has taken it. The [EntryAnswer] then says what the
// agent was told.
//
// The cursor is that of an [EntryQuestion], with its Stream: an answer from before
// a restart must not approve another question. Answer fails if the question is not
// open, or closes first, as when another watcher or policy decides it. It also fails,
// and the question stays open, if the decision has no known Kind or names an option
// that is not offered.
func (s *Session) Answer(ctx context.Context, question Cursor, decision Decision) error {
	open, err := s.openQuestion(question)
	if err == nil {
		err = checkDecision(decision, open.entry.Options)
	}
	if err == nil {
		select {
		case open.decisions <- decision:
			return nil
		case <-open.closed:
			err = errNotOpen
		case <-ctx.Done():
			err = contextError(ctx)
		}
	}
	return fmt.Errorf("answer question %.100q: %w", question, err)
}

// checkDecision is for an answer that came over a network. A mistyped one must not
// pass for a refusal.
func checkDecision(d Decision, options []acp.PermissionOption) error {
	switch {
	case d.OptionID != "":
		if !slices.ContainsFunc(options, func(o acp.PermissionOption) bool { return Choose(o) == d }) {
			return fmt.Errorf("it offers no option %.100q of kind %.100q", d.OptionID, d.Kind)
		}
	case !d.Allows() && d.Kind != acp.RejectOnce && d.Kind != acp.RejectAlways:
		return fmt.Errorf("the kind %.100q is not %s, %s, %s or %s", d.Kind, acp.AllowOnce, acp.AllowAlways, acp.RejectOnce, acp.RejectAlways)
	}
	return nil
}

var errNotOpen = errors.New("it is not open: it was answered or cancelled, or is not of this sequence")

func (s *Session) openQuestion(c Cursor) (openQuestion, error) {
	if s.sequence == nil {
		return openQuestion{}, errNotWatchable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.sequence.questions {
		if open.entry.Cursor == c {
			return open, nil
		}
	}
	return openQuestion{}, errNotOpen
}
