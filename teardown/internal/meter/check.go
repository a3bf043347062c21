package meter

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// check updates the peak and enforces the limits. It reports whether the tree
// or a guest has run since the last check.
func (t *Tree) check(failure error) (ran bool) {
	t.mu.Lock()
	ran, t.changed = t.changed, false
	peak, stopped := t.peak, t.stopped
	t.mu.Unlock()
	if stopped || !ran && failure == nil {
		return false
	}
	live := t.live()
	switch t.used = totalMemory(live); {
	case len(decide(t.Limits, live)) > 0:
		t.enforce()
	case t.used > peak+peak/32 && time.Now().After(t.measureAfter):
		began := time.Now()
		t.measure()
		t.measureAfter = time.Now().Add(min(100*time.Since(began), slowestPace))
	case t.used > peak+peak/32:
		t.mu.Lock()
		t.changed = true // so that it is measured later, even if it goes idle
		t.mu.Unlock()
	}
	t.Owner.Sampled(failure)
	return ran
}

// measure returns the live processes with their exact shares, and records their sum.
func (t *Tree) measure() []Process {
	live := t.sampler.divideShares(t.live())
	if t.used = totalMemory(live); t.used > t.lockedPeak() || len(decide(t.Limits, live)) > 0 {
		// Shares are read one after another. A process that exits in between
		// leaves its share to the others, and the sum has it twice.
		for i, again := range t.sampler.divideShares(slices.Clone(live)) {
			live[i].Memory = min(live[i].Memory, again.Memory)
		}
		t.used = totalMemory(live)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notePeak(t.used)
	return live
}

func (t *Tree) lockedPeak() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peak
}

// enforce takes a closer look at a tree that seems not to fit, and acts on it.
func (t *Tree) enforce() {
	// Those that still run now were all running when the last of them was found.
	for _, tree := range t.lockedFamily() {
		_ = tree.refresh(true) // the error is kept for Totals
	}
	for _, b := range decide(t.Limits, t.measure()) {
		if b.Fatal {
			t.Limits = Limits{} // it is ended once
		} else {
			t.mu.Lock()
			if m := t.lookUp(b.Victim.ID); m != nil {
				m.killed = true
			}
			t.mu.Unlock()
		}
		t.Owner.Breached(b)
	}
}

// divideShares replaces each process's Memory with its share. A process whose
// share cannot be read keeps the larger figure.
func (s *Sampler) divideShares(live []Process) []Process {
	if len(live) < 2 {
		return live
	}
	for i, p := range live {
		share, err := proc.TimedRead(&s.hung, hangTimeout, p.ID.PID, s.gauge.Share)
		if err == nil || errors.Is(err, syscall.ESRCH) {
			live[i].Memory = share
		}
	}
	return live
}
