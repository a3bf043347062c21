package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/terminal"
)

// keptReleased is how many released terminals can still be shown.
const keptReleased = 16

type hostedTerminal struct {
	*terminal.Terminal
	id   acp.TerminalID
	stop context.CancelFunc // begins its teardown
	gone chan struct{}
	err  error // what could not be ended; set before gone is closed
}

// kill waits for the teardown, which goes on at its own pace if ctx ends.
func (t *hostedTerminal) kill(ctx context.Context) error {
	t.stop()
	select {
	case <-t.gone:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A terminalSet holds a session's terminals. Each has a place from before its
// start until it is both released and gone.
type terminalSet struct {
	mu       sync.Mutex
	starting int
	open     map[acp.TerminalID]*hostedTerminal
	dying    []*hostedTerminal // released, and perhaps not yet gone
	released []*hostedTerminal // the latest, oldest first
}

// add runs start, under no lock, if there is a place for its terminal.
func (s *terminalSet) add(limit int, start func() (*hostedTerminal, error)) (*hostedTerminal, error) {
	if !s.reserve(limit) {
		return nil, fmt.Errorf("too many terminals: the limit is %d for each session, so release some", limit)
	}
	var t *hostedTerminal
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
	s.dying = slices.DeleteFunc(s.dying, func(t *hostedTerminal) bool {
		select {
		case <-t.gone:
			return true
		default:
			return false
		}
	})
	if s.starting+len(s.open)+len(s.dying) >= limit {
		return false
	}
	if s.starting++; s.open == nil {
		s.open = map[acp.TerminalID]*hostedTerminal{}
	}
	return true
}

func (s *terminalSet) get(id acp.TerminalID) *hostedTerminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

// release invalidates the id and begins the teardown, whatever becomes of the
// request.
func (s *terminalSet) release(id acp.TerminalID) *hostedTerminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.open[id]
	if t != nil {
		t.stop()
		delete(s.open, id)
		s.dying = append(s.dying, t)
		s.released = append(slices.Delete(s.released, 0, max(0, len(s.released)+1-keptReleased)), t)
	}
	return t
}

func (s *terminalSet) shown(id acp.TerminalID) *hostedTerminal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.released, func(t *hostedTerminal) bool { return t.id == id }); i >= 0 {
		return s.released[i]
	}
	return s.open[id]
}
