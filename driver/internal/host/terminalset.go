package host

import (
	"fmt"
	"slices"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
)

// keptReleased is how many released terminals can still be shown.
const keptReleased = 16

// A terminalSet holds a session's terminals. Each counts towards the limit
// from before its
// start until it is both released and gone.
type terminalSet struct {
	mu       sync.Mutex
	starting int
	open     map[acp.TerminalID]*Terminal
	stopping []*Terminal // released, and perhaps not yet gone
	released []*Terminal // the latest, oldest first
}

// add runs start, under no lock, if its terminal is within the limit.
func (s *terminalSet) add(limit int, start func() (*Terminal, error)) (*Terminal, error) {
	if !s.reserve(limit) {
		return nil, fmt.Errorf("too many terminals: the limit is %d for each session, so release some", limit)
	}
	var t *Terminal
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.starting--; t != nil {
			s.open[t.id] = t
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
	if s.starting++; s.open == nil {
		s.open = map[acp.TerminalID]*Terminal{}
	}
	return true
}

func (s *terminalSet) get(id acp.TerminalID) *Terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

// release invalidates the id and begins the teardown, whatever becomes of the
// request.
func (s *terminalSet) release(id acp.TerminalID) *Terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.open[id]
	if t != nil {
		t.stop()
		delete(s.open, id)
		s.stopping = append(s.stopping, t)
		s.released = append(slices.Delete(s.released, 0, max(0, len(s.released)+1-keptReleased)), t)
	}
	return t
}

func (s *terminalSet) shown(id acp.TerminalID) *Terminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.released, func(t *Terminal) bool { return t.id == id }); i >= 0 {
		return s.released[i]
	}
	return s.open[id]
}
