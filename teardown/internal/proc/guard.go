package proc

import (
	"errors"
	"sync"
	"syscall"
)

// Child is one platform's system calls on a process that we spawned. Only its
// Guard may hold it.
type Child interface {
	Identity() Identity
	// AwaitExit blocks until the child has exited, and does not reap it.
	AwaitExit()
	// Peek asks about this very child without reaping it. An error, such as
	// ECHILD, means that its PID is no longer ours. The status may still be known.
	Peek() (status Status, exited bool, err error)
	// Wait4 is Wait4(pid, WNOHANG): it reaps the child if it has exited.
	Wait4() (status Status, reaped bool, err error)
	SignalGroup(s Signal) error
	Signal(s Signal) error
	Close()
}

// Guard is a child's only reaper, and the only sender of group signals.
type Guard struct {
	ID Identity
	// Degraded says what the system refused at the spawn, and what was lost by it.
	Degraded []string

	mu     sync.Mutex
	child  Child
	exited bool // never cleared, and no signal is sent once it is set
	freed  bool // the child was reaped, by us or another: the PID may be anyone's
	status Status
	totals Totals // set by Release
}

// Reach says who got a signal.
type Reach int

// The answers of [Guard.SignalGroup].
const (
	Nobody Reach = iota
	LeaderOnly
	WholeGroup
)

// NewGuard takes over c.
func NewGuard(c Child) *Guard {
	return &Guard{ID: c.Identity(), child: c, status: UnknownStatus}
}

// SignalGroup signals the child's group, if Wait4(WNOHANG) reports the child
// alive. It holds mu from that check to the signal. Reaping takes mu too, so
// the PID cannot be freed in between.
//
// If the child has exited, the signal reaches nobody and there is no error.
func (g *Guard) SignalGroup(s Signal) (Reach, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The peek comes first for two reasons. Wait4 would reap a dead child,
	// whose zombie the sweep needs. And if something else has reaped the child,
	// Wait4 would answer for any other child of ours that has taken the number.
	if g.peek(); g.exited {
		return Nobody, nil
	}
	if g.wait4(); g.exited {
		return Nobody, nil
	}
	reach, err := WholeGroup, g.child.SignalGroup(s)
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ESRCH) {
		reach = LeaderOnly // no member got the group's signal
		if err = g.child.Signal(s); errors.Is(err, syscall.ESRCH) {
			return Nobody, nil
		}
	}
	if err != nil {
		return Nobody, err
	}
	return reach, nil
}

// peek updates exited and freed without reaping. The caller holds mu.
func (g *Guard) peek() {
	if !g.freed {
		status, exited, err := g.child.Peek()
		g.note(status, exited, err != nil)
	}
}

// wait4 reaps the child if it has exited. The caller holds mu and has peeked.
func (g *Guard) wait4() {
	if !g.freed {
		status, reaped, err := g.child.Wait4()
		if err != nil {
			status, _, _ = g.child.Peek() // the kernel may have kept what another took
		}
		g.note(status, reaped, reaped || err != nil)
	}
}

func (g *Guard) note(status Status, exited, freed bool) {
	if exited || freed {
		g.exited, g.freed = true, freed
		if g.status == UnknownStatus {
			g.status = status
		}
	}
}

// Alive reports whether the child runs.
func (g *Guard) Alive() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peek()
	return !g.exited
}

// HoldsPID reports whether the child, alive or a zombie, still has its PID. If
// so, no other process, group or session has had that number since the spawn.
func (g *Guard) HoldsPID() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peek()
	return !g.freed
}

// Childless reports whether the child is known to have no child of its own.
func (g *Guard) Childless() bool {
	c, ok := g.child.(interface{ childless() bool })
	return ok && c.childless()
}

// AwaitExit blocks until the child has exited, and leaves it a zombie.
func (g *Guard) AwaitExit() Status {
	g.child.AwaitExit()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peek()
	g.exited = true
	return g.status
}

// Reap frees the PID of a child that has exited.
func (g *Guard) Reap() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.peek(); g.exited {
		g.wait4()
	}
}

// Release reaps the child and frees its resources. Call it after AwaitExit.
func (g *Guard) Release() {
	g.Reap()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.exited, g.freed = true, true
	if c, ok := g.child.(interface{ totals() Totals }); ok {
		g.totals = c.totals()
	}
	g.child.Close()
}

// Totals returns the kernel's figures for the child and all that it reaped, or for
// its whole job. They are zero before Release, and if another has reaped the child.
func (g *Guard) Totals() Totals {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.totals
}

// Signal signals the child alone, if it is alive.
func (g *Guard) Signal(s Signal) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.peek(); g.exited {
		return syscall.ESRCH
	}
	return g.child.Signal(s)
}

// Container returns the child's Job Object, or nil.
func (g *Guard) Container() Container {
	if c, ok := g.child.(interface{ container() Container }); ok {
		return c.container()
	}
	return nil
}
