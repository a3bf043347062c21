// Package scan finds the processes of a tree by reading the list of all
// processes. It signals nothing.
package scan

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Scanner searches one kernel for all the trees on it, which share its passes.
type Scanner struct {
	proc.Kernel

	// Timeout bounds the wait for what should be prompt but can hang: a pass
	// that reads a process stuck in the kernel, or a keeper's answer.
	Timeout time.Duration

	examined atomic.Int64 // grows while a pass makes progress
	hung     proc.HungReads

	mu       sync.Mutex
	leaders  map[int]*proc.Guard // our children, by PID
	waiting  []*request          // for the next pass
	scanning bool

	// births remembers Identity.Start, so that a pass reads nothing about a
	// process older than the trees it serves. Only the pass under way uses it.
	births map[proc.Entry]uint64
}

// New returns a Scanner for k.
func New(k proc.Kernel) *Scanner {
	return &Scanner{Kernel: k, Timeout: 10 * time.Second, leaders: map[int]*proc.Guard{}, births: map[proc.Entry]uint64{}}
}

// AddLeader records a child of ours, which no scan may then claim for another tree.
func (s *Scanner) AddLeader(g *proc.Guard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaders[g.ID.PID] = g
}

// RemoveLeader undoes AddLeader.
func (s *Scanner) RemoveLeader(g *proc.Guard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaders[g.ID.PID] == g {
		delete(s.leaders, g.ID.PID)
	}
}

// Leader returns the child that was added with the PID, or nil.
func (s *Scanner) Leader(pid int) *proc.Guard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leaders[pid]
}

// isLeader reports whether pid is, at this moment, one of our own children.
func (s *Scanner) isLeader(pid int) bool {
	g := s.Leader(pid)
	return g != nil && g.HoldsPID()
}
