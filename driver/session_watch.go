package driver

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"
)

var errNotWatchable = errors.New("the session was opened without SessionConfig.WatchBytes")

// Watch yields the session's entries that come after the cursor, first those that
// are kept and then each new one. It ends after [EntrySessionEnd]. It needs
// [SessionConfig.WatchBytes], and also works after the session has ended.
//
// Any number of loops may run at once, and each gets every entry. A slow loop holds
// up nobody: it gets an [EntryGap] for the entries that were dropped meanwhile. With
// a cursor of another sequence, or one past the end, it first gets an [EntryRestart].
//
// Entries have the secrets that [Options.Secrets] describes redacted, even one that
// is split between the chunks of a message or of a command's output. They are otherwise
// the agent's words.
//
// An error ends the loop. It says that ctx has ended, or that WatchBytes is not set.
func (s *Session) Watch(ctx context.Context, after Cursor) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := s.watch(ctx, after, func(e Entry) bool { return yield(e, nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}

func (s *Session) watch(ctx context.Context, at Cursor, yield func(Entry) bool) error {
	q := s.sequence
	if q == nil {
		return errNotWatchable
	}
	if at.Stream != "" && at.Stream != q.stream || at.Seq < 0 || at.Seq > q.entries.Last() {
		if at.Seq = 0; !yield(Entry{Kind: EntryRestart, Cursor: Cursor{Stream: q.stream}, Time: time.Now().UTC()}) {
			return nil
		}
	}
	at.Stream = q.stream
	for {
		entries, first, err := q.entries.Read(ctx, at.Seq)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return contextError(ctx)
		}
		if missed := first - 1 - at.Seq; missed > 0 {
			if at.Seq += missed; !yield(s.gap(at, missed)) {
				return nil
			}
		}
		for _, e := range entries {
			if ctx.Err() != nil {
				return contextError(ctx)
			}
			if at.Seq++; e.Kind == EntryTurnStart {
				e.Turn = at.Seq
			}
			if e.Cursor = at; !yield(e) {
				return nil
			}
		}
	}
}

// gap carries the open questions, or a late watcher would never show them and the
// agent would wait for ever.
func (s *Session) gap(last Cursor, missed int64) Entry {
	gap := Entry{Kind: EntryGap, Cursor: last, Time: time.Now().UTC(), Missed: missed}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.sequence.questions {
		if open.entry.Cursor.Seq <= last.Seq {
			gap.Pending = append(gap.Pending, open.entry)
		}
	}
	return gap
}
