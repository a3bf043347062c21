package teardown

import (
	"errors"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// blameWindow is how soon after a kill the leader must fail for the kill to be
// its cause. A leader is often a wrapper, such as npx, that exits with its child.
const blameWindow = 2 * time.Second

// enforcement is what an account has done about its limits. The account's mu
// guards it.
type enforcement struct {
	kills    []LimitKill
	killedAt time.Time
	limitErr *LimitError
	stopping bool // Stop was called, so no kill is the cause of the leader's exit
	aborted  bool
	blind    bool  // the last sample failed
	oomKills int64 // as the cgroup last told
}

// Breached implements meter.Owner.
func (a *account) Breached(b meter.Breach) {
	if b.Victim == nil {
		a.record(LimitKill{Limit: LimitProcesses, Max: int64(a.limits.Processes), Used: b.Used, Tree: true})
		return
	}
	v := b.Victim
	kill := LimitKill{Limit: LimitMemory, Max: a.limits.MemoryBytes, Used: b.Used, PID: v.ID.PID, Name: v.Name, MemoryBytes: v.Memory, Tree: b.Fatal}
	if b.Fatal {
		a.record(kill)
		return
	}
	// The lock is held from the signal to its record, so that a leader that
	// exits with its child finds the kill.
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || a.aborted {
		return
	}
	switch err := a.kill(v.ID); {
	case errors.Is(err, syscall.ESRCH):
		return
	case err != nil:
		kill.Tree, kill.Problem = true, err.Error()
	default:
		a.notifier.run(func() { a.opts.onSignal(Signal{PID: kill.PID, Name: string(proc.Kill)}) })
	}
	a.recordLocked(kill)
}

// kill signals the process by its identity.
func (a *account) kill(id proc.Identity) error {
	_, h, err := a.sys.Find(id)
	if err != nil {
		return err
	} else if h == nil {
		return syscall.ESRCH
	}
	defer h.Close()
	return h.Signal(proc.Kill)
}

func (a *account) record(kill LimitKill) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recordLocked(kill)
}

// recordLocked tells the caller of a kill, and ends the tree if the kill says so.
func (a *account) recordLocked(kill LimitKill) {
	if a.closed || a.aborted {
		return
	}
	a.kills, a.killedAt = append(a.kills, kill), time.Now()
	a.notifier.run(func() { a.opts.onLimit(kill) })
	if !kill.Tree {
		return
	}
	if a.aborted = true; !isClosed(a.process.exited) {
		a.limitErr = &LimitError{Kill: kill}
	}
	a.abort()
	for _, guest := range a.meter.Guests() {
		guest.(*account).abort()
	}
}

// abort ends the tree without any grace.
func (a *account) abort() {
	a.process.hurry()
	a.process.begin()
}

// Sampled implements meter.Owner.
func (a *account) Sampled(err error) {
	a.readCgroupEvents()
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && !a.blind && !a.closed && a.limits != (Limits{}) {
		a.notifier.run(func() {
			a.opts.Logger.Warn("the tree cannot be read, so its limits may not hold", "pid", a.process.pid, "error", err)
		})
	}
	a.blind = err != nil
}

// readCgroupEvents records what the kernel has done about the limits of the
// cgroup that the tree is in, which may be its host's.
func (a *account) readCgroupEvents() {
	for a.group == nil {
		if a = a.host; a == nil {
			return
		}
	}
	oomKills, refusedForks := a.group.Events()
	a.mu.Lock()
	defer a.mu.Unlock()
	for ; a.oomKills < oomKills && a.limits.MemoryBytes > 0; a.oomKills++ {
		a.recordLocked(LimitKill{Limit: LimitMemory, Max: a.limits.MemoryBytes})
	}
	if refusedForks > 0 && a.limits.Processes > 0 {
		a.recordLocked(LimitKill{Limit: LimitProcesses, Max: int64(a.limits.Processes), Tree: true})
	}
}

// stopAsked notes that the leader's exit, from now on, is the caller's doing.
func (a *account) stopAsked() {
	if a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.stopping = true
	}
}

// leaderExited decides whether a kill was the cause, before anyone learns of the exit.
func (a *account) leaderExited(status ExitStatus) {
	if a == nil {
		return
	}
	a.readCgroupEvents()
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.kills) > 0 && !a.aborted && !a.stopping && !status.Success() && time.Since(a.killedAt) < blameWindow {
		last := &a.kills[len(a.kills)-1]
		last.Tree = true
		a.limitErr = &LimitError{Kill: *last}
	}
}

// LimitErr returns a [*LimitError] if a limit ended the leader, and otherwise nil.
// It is settled once Exited is closed. A leader that fails by itself within two
// seconds of a kill for memory counts as ended by that limit: it is usually a
// wrapper around the process that was killed.
func (p *Process) LimitErr() error {
	p.account.mu.Lock()
	defer p.account.mu.Unlock()
	if p.account.limitErr == nil {
		return nil
	}
	return p.account.limitErr
}
