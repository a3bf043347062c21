package rpc

import "sync"

// maxKeptIDs bounds the ids of calls that were given up on. Past it such a call
// counts as unanswered for good.
const maxKeptIDs = 4096

// A callSet holds the calls that expect an answer, by id.
type callSet struct {
	mu        sync.Mutex
	open      map[uint64]*Call // nil for a call that was given up on
	lastID    uint64
	awaited   uint64 // counts those that were not sent
	forgotten int
}

// add gives the call its id. Ids count from 1, because jsonrpc2 takes 0 to
// mean that none was chosen. base is 0, or awaitedIDs.
func (s *callSet) add(call *Call, base uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[uint64]*Call{}
	}
	counter := &s.lastID
	if base != 0 {
		counter = &s.awaited
	}
	*counter++
	call.id = base + *counter
	s.open[call.id] = call
}

func (s *callSet) get(id uint64) *Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

// take removes a call, and reports whether its answer was expected.
func (s *callSet) take(id uint64) (*Call, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call, expected := s.open[id]
	delete(s.open, id)
	return call, expected
}

// keepOnlyID drops a call, and still expects its answer.
func (s *callSet) keepOnlyID(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch _, expected := s.open[id]; {
	case !expected:
	case len(s.open) > maxKeptIDs:
		delete(s.open, id)
		s.forgotten++
	default:
		s.open[id] = nil
	}
}

func (s *callSet) issued(id uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return id != 0 && id <= s.lastID
}

func (s *callSet) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) + s.forgotten
}

// all returns the calls that have not been dropped.
func (s *callSet) all() (calls []*Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.open {
		if call != nil {
			calls = append(calls, call)
		}
	}
	return calls
}
