package teardown

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// The fake kernel has few PIDs and always hands out the lowest free one. They
// lie above any real PID, so that none is the test's own.
const (
	firstFakePID = 1 << 23
	fakePIDs     = 12
)

// fakeProc is a process. tree is the truth that the code under test must infer.
type fakeProc struct {
	pid, group, session int
	parent              *fakeProc // nil for the host or init
	serial              uint64
	start               uint64
	markers             []proc.Marker
	tree                *fakeTree // nil for a stranger
	ours                bool      // the host's own child
	stubborn            bool
	zombie, reaped      bool
	saidAlive           bool // by a wait4, since the last group signal
	exited              chan struct{}
}

type fakeTree struct {
	leader   *fakeProc
	stopping bool
}

func (p *fakeProc) alive() bool { return !p.zombie && !p.reaped }

// fakeKernel is a model of processes that notes every wrong signal.
type fakeKernel struct {
	// groupByHandle says that a group signal goes through a pidfd. Without
	// that, a foreign reap in the middle of the guard voids the promise.
	groupByHandle bool

	mu         sync.Mutex
	procs      [fakePIDs]*fakeProc
	serial     uint64
	rand       *rand.Rand
	mischief   int // events still to happen between system calls
	handles    int
	lastTree   *fakeTree
	violations []string
}

// enter begins a system call, before which anything may have happened, most
// likely to the process that the call is about.
func (k *fakeKernel) enter(pid int) (leave func()) {
	k.mu.Lock()
	if k.mischief > 0 && k.rand.IntN(8) == 0 {
		k.mischief--
		slot := pid - firstFakePID
		if pid == 0 || k.rand.IntN(4) == 0 {
			slot = k.rand.IntN(fakePIDs)
		}
		k.event(k.rand.IntN(fakeEvents), slot, k.groupByHandle)
		k.stranger() // takes whatever number came free
	}
	return k.mu.Unlock
}

const fakeEvents = 7

// event makes something happen to the process in the given slot.
func (k *fakeKernel) event(kind, slot int, maySteal bool) {
	p := k.procs[slot]
	switch {
	case p == nil:
		k.stranger()
	case !p.alive():
		if maySteal {
			k.steal(p)
		}
	case kind == 0:
		k.fork(p, false)
	case kind == 1:
		k.fork(p, true)
	case kind == 2:
		p.stubborn = true
	case kind == 3:
		k.fork(p, true)
		k.exit(p)
	default:
		if k.exit(p); kind == 4 && maySteal {
			k.steal(p)
		}
	}
}

// create returns nil if no number is free. As in Linux, a number is taken while
// it names a process, a group or a session.
func (k *fakeKernel) create() *fakeProc {
	for slot := range k.procs {
		pid := firstFakePID + slot
		if !slices.ContainsFunc(k.procs[:], func(p *fakeProc) bool {
			return p != nil && (p.pid == pid || p.group == pid || p.session == pid)
		}) {
			k.serial++
			// The clock is coarse: neighbours share a start time.
			k.procs[slot] = &fakeProc{pid: pid, group: pid, session: pid, serial: k.serial, start: 1 + k.serial/4, exited: make(chan struct{})}
			return k.procs[slot]
		}
	}
	return nil
}

func (k *fakeKernel) fork(parent *fakeProc, setsid bool) {
	if p := k.create(); p != nil {
		p.parent, p.tree, p.markers, p.stubborn = parent, parent.tree, parent.markers, parent.stubborn
		if !setsid {
			p.group, p.session = parent.group, parent.session
		}
	}
}

// stranger starts a process that leads a session and has a child in it.
func (k *fakeKernel) stranger() {
	if p := k.create(); p != nil && k.rand.IntN(2) == 0 {
		k.fork(p, false)
	}
}

func (k *fakeKernel) exit(p *fakeProc) {
	p.zombie = true
	close(p.exited)
	for _, c := range k.procs {
		if c != nil && c.parent == p {
			c.parent = nil
		}
	}
	if !p.ours {
		k.free(p)
	}
}

func (k *fakeKernel) steal(p *fakeProc) {
	if p.ours && !p.reaped {
		k.free(p)
	}
}

func (k *fakeKernel) free(p *fakeProc) {
	p.reaped = true
	k.procs[p.pid-firstFakePID] = nil
}

func (k *fakeKernel) violation(format string, args ...any) {
	k.violations = append(k.violations, fmt.Sprintf(format, args...))
}

// deliver signals p. from is the tree on whose behalf, if that is known.
func (k *fakeKernel) deliver(p *fakeProc, s proc.Signal, from *fakeTree) {
	switch {
	case !p.alive():
		return
	case p.tree == nil:
		k.violation("%s reached the stranger %d", s, p.pid)
	case from != nil && p.tree != from, s != proc.Cont && !p.tree.stopping && p.tree.leader.alive():
		k.violation("%s reached %d, of another tree", s, p.pid)
	}
	if s == proc.Kill || s == proc.Term && !p.stubborn {
		k.exit(p)
	}
}

func (k *fakeKernel) Spawn(l proc.Spec) (*proc.Guard, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.create()
	if p == nil {
		return nil, syscall.EAGAIN
	}
	p.ours, p.tree = true, &fakeTree{leader: p}
	p.markers = proc.ParseMarkers([]byte(strings.Join(l.Env, "\x00")))
	k.lastTree = p.tree
	k.handles++
	return proc.NewGuard(&fakeChild{fakeHandle{k: k, p: p}}), nil
}

func (k *fakeKernel) List() ([]proc.Entry, bool, error) {
	defer k.enter(0)()
	var all []proc.Entry
	for _, p := range k.procs {
		if p != nil {
			all = append(all, proc.Entry{PID: p.pid, Serial: p.serial})
		}
	}
	return all, true, nil
}

func (k *fakeKernel) Inspect(pid int) (proc.Info, error) {
	defer k.enter(pid)()
	p := k.procs[pid-firstFakePID]
	if p == nil {
		return proc.Info{}, syscall.ESRCH
	}
	info := proc.Info{Parent: 1, Group: p.group, Session: p.session, Start: p.start, Dead: p.zombie}
	if p.parent != nil {
		info.Parent = p.parent.pid
	}
	return info, nil
}

func (k *fakeKernel) Markers(pid int) ([]proc.Marker, error) {
	defer k.enter(pid)()
	if p := k.procs[pid-firstFakePID]; p != nil && p.alive() {
		return p.markers, nil
	}
	return nil, syscall.ESRCH
}

func (k *fakeKernel) Open(pid int) (proc.Handle, error) {
	defer k.enter(pid)()
	p := k.procs[pid-firstFakePID]
	if p == nil {
		return nil, syscall.ESRCH
	}
	k.handles++
	return &fakeHandle{k: k, p: p}, nil
}

type fakeHandle struct {
	k      *fakeKernel
	p      *fakeProc
	closed bool
}

func (h *fakeHandle) Identity() proc.Identity {
	return proc.Identity{PID: h.p.pid, Start: h.p.start, Unique: h.p.serial}
}

func (h *fakeHandle) Signal(s proc.Signal) error {
	defer h.k.enter(h.p.pid)()
	if h.p.reaped {
		return syscall.ESRCH
	}
	h.k.deliver(h.p, s, nil)
	return nil
}

func (h *fakeHandle) Gone() bool {
	defer h.k.enter(h.p.pid)()
	return h.closed || !h.p.alive()
}

func (h *fakeHandle) Close() {
	defer h.k.enter(h.p.pid)()
	h.closed = true
	h.k.handles--
}

type fakeChild struct{ fakeHandle }

// AwaitExit is slow for some, as a busy host is.
func (c *fakeChild) AwaitExit() {
	<-c.p.exited
	time.Sleep(time.Duration(c.p.serial%3) * 10 * time.Millisecond)
}

func (c *fakeChild) Peek() (proc.Status, bool, error) {
	defer c.k.enter(c.p.pid)()
	if c.p.reaped {
		return proc.UnknownStatus, false, syscall.ECHILD
	}
	return proc.Status{}, c.p.zombie, nil
}

// Wait4 goes by number, as the real one does.
func (c *fakeChild) Wait4() (proc.Status, bool, error) {
	defer c.k.enter(c.p.pid)()
	p := c.k.procs[c.p.pid-firstFakePID]
	if p == nil || !p.ours {
		return proc.UnknownStatus, false, syscall.ECHILD
	}
	if p != c.p && !c.k.groupByHandle {
		c.k.violation("wait4 asked after %d, which is now a sibling", p.pid)
	}
	if c.p.saidAlive = p.alive(); p.alive() {
		return proc.UnknownStatus, false, nil
	}
	c.k.free(p)
	return proc.Status{}, true, nil
}

func (c *fakeChild) SignalGroup(s proc.Signal) error {
	defer c.k.enter(c.p.pid)()
	if !c.p.saidAlive {
		c.k.violation("%s to group %d, which wait4 had not reported alive", s, c.p.pid)
	}
	c.p.saidAlive = false
	if c.k.groupByHandle && c.p.reaped {
		return syscall.ESRCH
	}
	if c.k.rand.IntN(8) == 0 {
		return syscall.EPERM
	}
	for _, p := range c.k.procs {
		if p != nil && p.group == c.p.pid {
			c.k.deliver(p, s, c.p.tree)
		}
	}
	return nil
}
