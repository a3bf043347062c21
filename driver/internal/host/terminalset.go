package host

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
)

const (
	// keptReleased is how many released terminals can still be shown.
	keptReleased = 16
	// These bound the finished terminals that gave up their place to new ones.
	keptFinished      = 1024
	keptFinishedBytes = 16 << 20
)

// A terminalSet holds a session's terminals. Each counts towards the limit from
// before its start until its tree is gone. Each list has the oldest first.
type terminalSet struct {
	mu       sync.Mutex
	starting int
	open     []*Terminal
	stopping []*Terminal // no longer open, and perhaps not yet gone
	finished []*Terminal // ended to make room; their ids stay valid
	released []*Terminal
}

// add runs start, under no lock, if its terminal is within the limit or a
// finished one can make room. It calls ended for a terminal that made room
// although it had left processes running.
func (s *terminalSet) add(ctx context.Context, limit int, start func() (*Terminal, error), ended func(acp.TerminalID)) (*Terminal, error) {
	for !s.reserve(limit) {
		old, busy := s.leastNeeded()
		if old == nil {
			return nil, fmt.Errorf("too many terminals: the limit is %d for each session, so release some", limit)
		}
		if s.retire(old) && busy {
			ended(old.id)
		}
		select {
		case <-old.gone:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var t *Terminal
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.starting--; t != nil {
			s.open = append(s.open, t)
		}
	}()
	t, err := start()
	return t, err
}

func (s *terminalSet) reserve(limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = slices.DeleteFunc(s.stopping, func(t *Terminal) bool {
		select {
		case <-t.gone:
			return true
		default:
			return false
		}
	})
	if s.starting+len(s.open)+len(s.stopping) >= limit {
		return false
	}
	s.starting++
	return true
}

// leastNeeded returns the oldest finished terminal that left nothing running,
// or else the oldest finished one, or nil.
func (s *terminalSet) leastNeeded() (oldest *Terminal, busy bool) {
	s.mu.Lock()
	all := slices.Concat(s.stopping, s.open)
	s.mu.Unlock()
	all = slices.DeleteFunc(all, func(t *Terminal) bool { return t.ExitStatus() == nil })
	if i := slices.IndexFunc(all, (*Terminal).Empty); i >= 0 {
		return all[i], false
	}
	if len(all) > 0 {
		return all[0], true
	}
	return nil, false
}

// retire begins the teardown of a finished terminal, and keeps its output. It
// reports false if the terminal was no longer open.
func (s *terminalSet) retire(t *Terminal) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if take(&s.open, t.id) == nil {
		return false
	}
	t.stop()
	s.stopping, s.finished = append(s.stopping, t), append(s.finished, t)
	first, size := len(s.finished), 0
	for ; first > max(0, len(s.finished)-keptFinished) && size < keptFinishedBytes; first-- {
		size += keptBytes(s.finished[first-1])
	}
	s.finished = slices.Delete(s.finished, 0, first)
	return true
}

// keptBytes counts a terminal's output and its command line, which may hold a
// whole file.
func keptBytes(t *Terminal) int {
	const stringHeader = 16
	size := t.Size() + len(t.Command)
	for _, arg := range t.Args {
		size += stringHeader + len(arg)
	}
	return size
}

func (s *terminalSet) get(id acp.TerminalID) *Terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return find(id, s.open, s.finished)
}

// release invalidates the id and begins the teardown, whatever becomes of the
// request.
func (s *terminalSet) release(id acp.TerminalID) *Terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := take(&s.open, id)
	if t != nil {
		t.stop()
		s.stopping = append(s.stopping, t)
	} else if t = take(&s.finished, id); t == nil {
		return nil
	}
	s.released = append(slices.Delete(s.released, 0, max(0, len(s.released)+1-keptReleased)), t)
	return t
}

func (s *terminalSet) shown(id acp.TerminalID) *Terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return find(id, s.open, s.finished, s.released)
}

func find(id acp.TerminalID, lists ...[]*Terminal) *Terminal {
	for _, list := range lists {
		if i := slices.IndexFunc(list, func(t *Terminal) bool { return t.id == id }); i >= 0 {
			return list[i]
		}
	}
	return nil
}

// take removes a terminal from the list and returns it, or nil.
func take(list *[]*Terminal, id acp.TerminalID) *Terminal {
	t := find(id, *list)
	*list = slices.DeleteFunc(*list, func(other *Terminal) bool { return other == t })
	return t
}
