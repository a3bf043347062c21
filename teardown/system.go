package teardown

import (
	"sync"
	"sync/atomic"
	"time"
)

// system is a kernel, with the state that all trees on it share.
type system struct {
	kernel

	// patience bounds the wait for what should be prompt but can hang: a pass
	// that reads a process stuck in the kernel, or a keeper's answer.
	patience time.Duration

	ladders  atomic.Int64 // how many are under way
	examined atomic.Int64 // grows while a pass makes progress
	reading  sync.Map     // the PIDs whose environments are being read

	mu       sync.Mutex
	leaders  map[int]*guard // our children, by PID
	waiting  []*request     // for the next pass
	scanning bool

	// births remembers identity.Start, so that a pass reads nothing about a
	// process older than the trees it serves. Only the pass under way uses it.
	births map[entry]uint64
}

var native = newSystem(nativeKernel())

func newSystem(k kernel) *system {
	return &system{kernel: k, patience: 10 * time.Second, leaders: map[int]*guard{}, births: map[entry]uint64{}}
}

func (s *system) addLeader(g *guard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaders[g.id.PID] = g
}

func (s *system) removeLeader(g *guard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaders[g.id.PID] == g {
		delete(s.leaders, g.id.PID)
	}
}

// isLeader reports whether pid is, at this moment, one of our own children.
func (s *system) isLeader(pid int) bool {
	s.mu.Lock()
	g := s.leaders[pid]
	s.mu.Unlock()
	return g != nil && g.holdsPID()
}
