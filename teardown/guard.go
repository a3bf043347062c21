package teardown

import (
	"errors"
	"sync"
	"syscall"
)

// guard is a child's only reaper, and the only sender of group signals.
type guard struct {
	id identity

	mu     sync.Mutex
	child  child
	latch  bool // the child was once not reported alive: no signal, ever again
	freed  bool // it was reaped, by us or another: the PID may be anyone's
	status ExitStatus
}

func newGuard(c child) *guard {
	return &guard{id: c.identity(), child: c, status: unknownExit}
}

// signalGroup signals the child's group, if Wait4(WNOHANG) reports the child
// alive. It holds mu from that check to the signal. Reaping takes mu too, so
// the PID cannot be freed in between.
//
// It returns what was sent, which is nothing if the child has exited.
func (g *guard) signalGroup(s sig) (sent *Signal, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The peek comes first for two reasons. Wait4 would reap a dead child,
	// whose zombie the sweep needs; and after another's reap, Wait4 would
	// answer for any child of ours that has taken the number.
	if g.peek(); g.latch {
		return nil, nil
	}
	if g.wait4(); g.latch {
		return nil, nil
	}
	err = g.child.signalGroup(s)
	group := err == nil
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ESRCH) {
		// No member got it.
		if err = g.child.signal(s); errors.Is(err, syscall.ESRCH) {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return &Signal{PID: g.id.PID, Name: string(s), Group: group}, nil
}

// peek updates the latch without reaping. The caller holds mu.
func (g *guard) peek() {
	if !g.freed {
		status, exited, err := g.child.peek()
		g.note(status, exited, err != nil)
	}
}

// wait4 reaps the child if it has exited. The caller holds mu and has peeked.
func (g *guard) wait4() {
	if !g.freed {
		status, reaped, err := g.child.wait4()
		if err != nil {
			status, _, _ = g.child.peek() // the kernel may have kept what another took
		}
		g.note(status, reaped, reaped || err != nil)
	}
}

func (g *guard) note(status ExitStatus, exited, freed bool) {
	if exited || freed {
		g.latch, g.freed = true, freed
		if g.status == unknownExit {
			g.status = status
		}
	}
}

// alive reports whether the child runs.
func (g *guard) alive() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peek()
	return !g.latch
}

// holdsPID reports whether the child, alive or a zombie, still has its PID. If
// so, no other process, group or session has had that number since the spawn.
func (g *guard) holdsPID() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peek()
	return !g.freed
}

// childless reports whether the child is known to have no child of its own.
func (g *guard) childless() bool {
	c, ok := g.child.(interface{ childless() bool })
	return ok && c.childless()
}

// awaitExit blocks until the child has exited, and leaves it a zombie.
func (g *guard) awaitExit() ExitStatus {
	g.child.awaitExit()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peek()
	g.latch = true
	return g.status
}

// reap frees the PID of a child that has exited.
func (g *guard) reap() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.peek(); g.latch {
		g.wait4()
	}
}

// release reaps the child and lets go of it, after awaitExit has returned.
func (g *guard) release() {
	g.reap()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latch, g.freed = true, true
	g.child.close()
}
