package meter

import (
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// machine is a kernel and a gauge over a table of processes, and an Owner.
type machine struct {
	proc.Kernel
	mu       sync.Mutex
	procs    map[int]*fakeProcess
	births   uint64
	reads    int // all but those of clocks
	breaches []Breach
	// beforeOpen runs once, with mu held, when the PID is next opened.
	beforeOpen map[int]func()
	// afterOpen runs once, with mu held, when the PID's handle has been made.
	afterOpen map[int]func()
}

type fakeProcess struct {
	proc.Usage
	marker proc.Marker
	unique uint64
	clock  time.Duration
	shares []int64       // the next answers of Share; the last one stays
	hang   chan struct{} // if not nil, Share waits for it
}

// born adds a process, whose parent has run to start it. The caller holds mu, or
// knows that the sampler sleeps.
func (m *machine) born(pid, parent int, memory int64) *fakeProcess {
	m.births++
	m.procs[pid] = &fakeProcess{Usage: proc.Usage{Info: proc.Info{Parent: parent, Start: m.births}, Memory: memory}, unique: m.births}
	if p := m.procs[parent]; p != nil {
		p.clock++
	}
	return m.procs[pid]
}

func (m *machine) read(pid, cost int) (fakeProcess, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reads += cost; m.procs[pid] == nil {
		return fakeProcess{}, syscall.ESRCH
	}
	return *m.procs[pid], nil
}

func (m *machine) List() (all []proc.Entry, _ bool, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reads++
	for pid, p := range m.procs {
		all = append(all, proc.Entry{PID: pid, Serial: p.unique})
	}
	return all, true, nil
}

func (m *machine) Inspect(pid int) (proc.Info, error) {
	p, err := m.read(pid, 1)
	return p.Info, err
}

func (m *machine) Markers(pid int) ([]proc.Marker, error) {
	p, err := m.read(pid, 1)
	return []proc.Marker{p.marker}, err
}

func (m *machine) Clock(pid int) (time.Duration, error) {
	p, err := m.read(pid, 0)
	return p.clock, err
}

func (m *machine) Usage(pid int) (proc.Usage, error) {
	p, err := m.read(pid, 1)
	return p.Usage, err
}

func (m *machine) Share(pid int) (int64, error) {
	p, err := m.read(pid, 1)
	if p.hang != nil {
		<-p.hang
	}
	if len(p.shares) == 0 {
		return p.Memory, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.procs[pid].shares = p.shares[min(1, len(p.shares)-1):]
	return p.shares[0], nil
}

type fakeHandle struct {
	proc.Handle
	m  *machine
	id proc.Identity
}

func (m *machine) Open(pid int) (proc.Handle, error) {
	runOnce := func(hooks map[int]func()) {
		if hook := hooks[pid]; hook != nil {
			delete(hooks, pid)
			hook()
		}
	}
	m.change(func() { runOnce(m.beforeOpen) })
	defer m.change(func() { runOnce(m.afterOpen) })
	p, err := m.read(pid, 1)
	return fakeHandle{m: m, id: proc.Identity{PID: pid, Start: p.Start, Unique: p.unique}}, err
}

func (h fakeHandle) Identity() proc.Identity { return h.id }
func (h fakeHandle) Close()                  {}
func (h fakeHandle) Gone() bool {
	p, err := h.m.read(h.id.PID, 0)
	return err != nil || p.unique != h.id.Unique
}

func (m *machine) Breached(b Breach) { m.change(func() { m.breaches = append(m.breaches, b) }) }
func (m *machine) Sampled(error)     {}

func (m *machine) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// then changes the machine, and lets the sampler settle on the bubble's clock.
func (m *machine) then(f func()) {
	m.change(f)
	time.Sleep(10 * time.Second)
	m.change(func() {})
}

func (m *machine) victims() (pids []int) {
	m.change(func() {
		for _, b := range m.breaches {
			pids = append(pids, b.Victim.ID.PID)
		}
	})
	return pids
}

const leader = 10

// watching runs test on a tree whose leader has 10 bytes.
func watching(t *testing.T, limits Limits, test func(t *testing.T, m *machine, tree *Tree)) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{procs: map[int]*fakeProcess{}}
		m.born(1, 0, 1000)
		id := proc.Identity{PID: leader, Start: m.born(leader, 1, 10).Start}
		tree := New(m, m).Watch(Config{Leader: id, Marker: "ours", Limits: limits, Owner: m})
		tree.Start()
		defer tree.Stop()
		m.then(func() {})
		test(t, m, tree)
	})
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func pidsOf(tree *Tree) (pids []int) {
	for _, p := range tree.live() {
		pids = append(pids, p.ID.PID)
	}
	return slices.Sorted(slices.Values(pids))
}

func TestIdleTreeCostsOnlyItsClocks(t *testing.T) {
	watching(t, Limits{Memory: 100}, func(t *testing.T, m *machine, _ *Tree) {
		m.then(func() { m.reads = 0; m.born(50, 1, 5000) })
		m.then(func() { equal(t, 0, m.reads) })
	})
}

func TestStrangersAreReadOnlyWhenNew(t *testing.T) {
	watching(t, Limits{Memory: 100}, func(t *testing.T, m *machine, tree *Tree) {
		m.then(func() {
			for pid := 100; pid < 200; pid++ {
				m.born(pid, 1, 5000)
			}
			m.born(11, leader, 1)
			m.born(12, 1, 1).marker = "ours"
			m.born(13, 1, 1).Session = 11
		})
		equal(t, []int{leader, 11, 12, 13}, pidsOf(tree))
		m.then(func() { m.reads = 0; m.procs[leader].clock++ })
		m.then(func() { equal(t, true, m.reads < 10) })
		equal(t, nil, m.victims())
	})
}

func TestRecycledPIDsBringNoStrangerIn(t *testing.T) {
	for name, race := range map[string]func(m *machine){
		"a member's PID": func(m *machine) { m.born(11, 1, 5000) },
		"a member's PID and start time": func(m *machine) {
			start := m.procs[11].Start
			m.born(11, 1, 5000).Start = start
		},
		"the PID of the parent, during a census": func(m *machine) {
			m.born(12, 11, 5000)
			m.beforeOpen = map[int]func(){11: func() { m.born(11, 1, 5000); m.born(12, 11, 5000) }}
		},
		"the PID of a new child, during a census": func(m *machine) {
			m.born(12, 11, 5000)
			m.beforeOpen = map[int]func(){12: func() { m.born(12, 1, 5000) }}
		},
	} {
		t.Run(name, func(t *testing.T) {
			watching(t, Limits{Memory: 100}, func(t *testing.T, m *machine, tree *Tree) {
				m.change(func() { m.born(11, leader, 1).clock = 7 })
				_, _ = tree.Processes()
				m.then(func() { race(m) })
				equal(t, nil, m.victims())
				equal(t, false, slices.Contains(pidsOf(tree), 12))
			})
		})
	}
}

// The handle is a stranger's. What is then read by its PID describes a member that
// took that PID within the same tick, and says nothing of the stranger.
func TestHandleOfAProcessThatIsGoneIsNotClaimed(t *testing.T) {
	watching(t, Limits{}, func(t *testing.T, m *machine, tree *Tree) {
		var stranger uint64
		m.change(func() {
			start := m.born(11, leader, 1).Start
			m.beforeOpen = map[int]func(){11: func() { p := m.born(11, 1, 1); p.Start, stranger = start, p.unique }}
			m.afterOpen = map[int]func(){11: func() { m.born(11, leader, 1).Start = start }}
		})
		live, _ := tree.Processes()
		equal(t, false, slices.ContainsFunc(live, func(p Process) bool { return p.ID.Unique == stranger && p.ID.PID == 11 }))
		m.then(func() {})
		equal(t, []int{leader, 11}, pidsOf(tree))
	})
}

func TestOneHighReadingOfSharesKillsNothing(t *testing.T) {
	watching(t, Limits{Memory: 100}, func(t *testing.T, m *machine, tree *Tree) {
		m.then(func() {
			m.born(11, leader, 80).shares = []int64{40, 0} // it exits after the first reading
			m.born(12, leader, 80).shares = []int64{80}
		})
		equal(t, nil, m.victims())
		totals, _ := tree.Totals()
		equal(t, 90, totals.PeakMemory)
	})
}

func TestVictimThatIsSlowToDieCostsNoSecondOne(t *testing.T) {
	watching(t, Limits{Memory: 100}, func(t *testing.T, m *machine, _ *Tree) {
		m.then(func() { m.born(11, leader, 95); m.born(12, leader, 50) })
		m.then(func() { m.procs[11].clock++ })
		equal(t, []int{11}, m.victims())
	})
}

func TestProcessThatHangsStopsNoLimit(t *testing.T) {
	watching(t, Limits{Memory: 100}, func(t *testing.T, m *machine, _ *Tree) {
		hang := make(chan struct{})
		defer close(hang)
		m.then(func() { m.born(11, leader, 5).hang = hang; m.born(12, leader, 500) })
		equal(t, []int{12}, m.victims())
	})
}

func TestCPUTimeIsCountedOnce(t *testing.T) {
	watching(t, Limits{}, func(t *testing.T, m *machine, tree *Tree) {
		m.then(func() { m.born(11, leader, 1).CPU = 1; m.born(12, 11, 1).CPU = 10; m.born(13, leader, 1).CPU = 100 })
		m.then(func() { // the leader reaps 11, which orphans 12
			delete(m.procs, 11)
			m.procs[leader].ReapedCPU, m.procs[12].Parent = 1, 1
		})
		m.then(func() { delete(m.procs, 12) })
		m.then(func() { delete(m.procs, 13); m.procs[leader].ReapedCPU += 100 })
		totals, _ := tree.Totals()
		equal(t, 111, totals.CPU)
		tree.Stop()
		tree.Close(proc.Totals{CPU: 1101}, proc.Totals{})
		totals, _ = tree.Totals()
		equal(t, 1111, totals.CPU)
	})
}
