package meter

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Config describes a tree to [Sampler.Watch].
type Config struct {
	Leader proc.Identity
	// Keeper is the leader's parent, if it has one whose every descendant is the
	// tree's. It is not counted itself.
	Keeper proc.Identity
	Marker proc.Marker
	// Container, if not nil, lists the members in place of a census.
	Container proc.Container
	Limits    Limits
	// Host, if not nil, is a tree that counts this one as its guest.
	Host  *Tree
	Owner Owner
}

// Owner acts on what the sampler finds. Its methods are called one at a time,
// and must not block.
type Owner interface {
	// Breached is told what must be done for the tree to fit.
	Breached(Breach)
	// Sampled follows each sample in which the tree had run, or could not be
	// read. err says why not.
	Sampled(err error)
}

// Process is a member of a tree, as it was last read.
type Process struct {
	ID proc.Identity
	proc.Usage
	// Leader says that it leads the tree that was asked, and not a guest.
	Leader bool
}

// Tree is the record of one tree. Its methods are safe for concurrent use.
type Tree struct {
	Config
	sampler *Sampler

	// mu is shared by a host and its guests.
	mu       *sync.Mutex
	members  []*member // parents before their children
	guests   []*Tree
	stopped  bool
	changed  bool          // a member or a guest has run since the limits were last checked
	censuses int           // how many are still needed before every member is known
	departed time.Duration // the CPU time of members that no other member reaped
	cpu      time.Duration // the most that the members have added up to
	guestCPU time.Duration // of the guests that have left
	peak     int64         // with the guests'
	problem  error         // the first failure to read

	// Only the pass under way uses these.
	used         int64
	pace         time.Duration
	measureAfter time.Time // when a new peak is next worth an exact reading

	due atomic.Int64 // the next sample, as a time.Duration since the sampler's epoch
}

// member is a process of a tree. Its fields but id are guarded by the tree's mu.
type member struct {
	id      proc.Identity
	usage   proc.Usage
	clock   time.Duration
	settles time.Duration // when its start time alone identifies it, since the epoch; then 0
	origin  *member       // its nearest ancestor among the members, even after it was orphaned
	chosen  []*Selection
	killed  bool // its memory is on its way back
	removed bool
}

func byBirth(a, b proc.Identity) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.PID, b.PID))
}

// family returns t and its guests. The caller holds mu.
func (t *Tree) family() []*Tree {
	all := []*Tree{t}
	for _, guest := range t.guests {
		all = append(all, guest.family()...)
	}
	return all
}

func (t *Tree) lockedFamily() []*Tree {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.family()
}

// find returns the member with the PID, or nil. The caller holds mu.
func (t *Tree) find(pid int) *member {
	for _, m := range t.members {
		if m.id.PID == pid {
			return m
		}
	}
	return nil
}

// lookUp returns the member of t or of a guest that is id, or nil. The caller
// holds mu.
func (t *Tree) lookUp(id proc.Identity) *member {
	for _, tree := range t.family() {
		if m := tree.find(id.PID); m != nil && m.id.Same(id) && m.id != tree.Keeper {
			return m
		}
	}
	return nil
}

// add records a process that is known to be the tree's. The caller holds mu.
func (t *Tree) add(id proc.Identity, usage proc.Usage) {
	if old := t.find(id.PID); t.stopped || old != nil && old.id.Same(id) {
		return
	} else if old != nil {
		t.remove(old)
	}
	m := &member{id: id, usage: usage, clock: -1, settles: time.Since(t.sampler.epoch) + birthTick}
	for _, pid := range [...]int{usage.Session, usage.Parent} {
		if a := t.find(pid); a != nil && a.id != t.Keeper && a.id.Start <= id.Start {
			m.origin, m.chosen = a, slices.Clip(a.chosen)
		}
	}
	t.members = append(t.members, m)
	t.touch()
}

// touch records that a member has run. The caller holds mu.
func (t *Tree) touch() {
	t.censuses = censusesAfterActivity
	for ; t != nil; t = t.Host {
		t.changed = true
	}
}

// remove forgets a process that has been reaped. The caller holds mu.
func (t *Tree) remove(gone *member) {
	if t.find(gone.usage.Parent) == nil { // otherwise its time is now its parent's
		t.departed += t.cpuOf(gone)
	}
	gone.removed = true
	t.members = slices.DeleteFunc(t.members, func(m *member) bool { return m == gone })
	for _, m := range t.members {
		if m.origin == gone {
			m.origin = gone.origin
		}
	}
}

func (t *Tree) cpuOf(m *member) time.Duration {
	if m.id == t.Keeper {
		return m.usage.ReapedCPU
	}
	return m.usage.CPU + m.usage.ReapedCPU
}

// Add records members that something else has found, and reads the tree again.
func (t *Tree) Add(ids []proc.Identity) {
	t.adopt(ids)
	_ = t.refresh(false) // the error is kept for Totals
}

// adopt records processes that are known to be the tree's.
func (t *Tree) adopt(ids []proc.Identity) {
	slices.SortFunc(ids, byBirth)
	for _, id := range ids {
		// One that cannot be read is still a member, and refresh reports the error.
		if usage, err := t.read(id); !errors.Is(err, syscall.ESRCH) {
			t.mu.Lock()
			t.add(id, usage)
			t.mu.Unlock()
		}
	}
}

// read returns ESRCH for a PID that has passed to another process.
func (t *Tree) read(id proc.Identity) (proc.Usage, error) {
	usage, err := t.sampler.gauge.Usage(id.PID)
	if err == nil && usage.Start != id.Start {
		return proc.Usage{}, syscall.ESRCH
	}
	return usage, err
}

// birthTick is more than the unit of start times. Two processes can have the same
// PID and start time only if they are born within it.
const birthTick = 20 * time.Millisecond

// confirm returns ESRCH if the PID has passed to a process with the same start time.
func (t *Tree) confirm(id proc.Identity) error {
	if id.Unique == 0 {
		return nil // nothing tells them apart
	}
	h, err := t.sampler.kernel.Open(id.PID)
	if err != nil {
		return err
	}
	defer h.Close()
	if !h.Identity().Same(id) {
		return syscall.ESRCH
	}
	return nil
}

// refresh reads the members that have run since they were last read, or all.
// It reads parents first. A child that is reaped meanwhile is then left out of
// one sample, and never counted twice.
func (t *Tree) refresh(all bool) (failed error) {
	t.mu.Lock()
	members := slices.Clone(t.members)
	t.mu.Unlock()
	var gone []*member
	exits := false
	for _, m := range members {
		clock, err := t.sampler.gauge.Clock(m.id.PID)
		t.mu.Lock()
		same, settles := err == nil && clock == m.clock, m.settles
		t.mu.Unlock()
		if same && !all {
			continue
		}
		usage, err := t.read(m.id)
		if now := time.Since(t.sampler.epoch); err == nil && settles != 0 {
			if err = t.confirm(m.id); err == nil && now > settles {
				settles = 0
			}
		}
		t.mu.Lock()
		switch {
		case errors.Is(err, syscall.ESRCH):
			gone = append(gone, m)
		case err != nil:
			failed = err
		default:
			exits = exits || usage.Dead && !m.usage.Dead
			m.usage, m.clock, m.settles = usage, clock, settles
		}
		t.touch()
		t.mu.Unlock()
	}
	if (exits || len(gone) > 0) && !all {
		return t.refresh(true) // an orphan gets a new parent without running
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range slices.Backward(gone) {
		if !m.removed {
			t.remove(m)
		}
	}
	sum := t.departed
	for _, m := range t.members {
		if sum += t.cpuOf(m); m.id != t.Keeper {
			t.notePeak(m.usage.Memory)
		}
	}
	t.cpu, t.problem = max(t.cpu, sum), cmp.Or(t.problem, failed)
	return failed
}

// notePeak records that the tree has had so much memory. The caller holds mu.
func (t *Tree) notePeak(memory int64) {
	for ; t != nil; t = t.Host {
		t.peak = max(t.peak, memory)
	}
}

// live returns the running processes of the tree and its guests.
func (t *Tree) live() (all []Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tree := range t.family() {
		for _, m := range tree.members {
			if m.id != tree.Keeper && !m.usage.Dead && !m.killed {
				all = append(all, Process{ID: m.id, Usage: m.usage, Leader: m.id == t.Leader})
			}
		}
	}
	return all
}

// Processes samples the tree and its guests, and returns their running
// processes, oldest first. An error may come with processes.
func (t *Tree) Processes() ([]Process, error) {
	err := t.sampler.sampleNow(t)
	live := t.sampler.divideShares(t.live())
	slices.SortFunc(live, func(a, b Process) int { return byBirth(a.ID, b.ID) })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notePeak(totalMemory(live))
	return live, err
}

// Totals returns the most that the tree and its guests are known to have used,
// and the first failure that may have hidden more.
func (t *Tree) Totals() (total proc.Totals, problem error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tree := range t.family() {
		total.CPU += tree.cpu + tree.guestCPU
		problem = cmp.Or(problem, tree.problem)
	}
	total.PeakMemory = t.peak
	return total, problem
}

// Stop ends the sampling. Once it has returned, the Container is used no more.
// Guests that outlive the tree are sampled on their own.
func (t *Tree) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.sampler.forget(t)
}

// Close follows Stop, and takes the kernel's last figures: those of the leader
// with all that it reaped, and those of the whole tree. Either may be zero.
func (t *Tree) Close(leader, whole proc.Totals) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.find(t.Leader.PID); m != nil && leader.CPU > t.cpuOf(m) {
		m.usage.CPU, m.usage.ReapedCPU = leader.CPU, 0
	}
	for len(t.members) > 0 {
		t.remove(t.members[len(t.members)-1])
	}
	t.cpu = max(t.cpu, t.departed, leader.CPU, whole.CPU)
	t.notePeak(max(leader.PeakMemory, whole.PeakMemory))
	if h := t.Host; h != nil && len(t.guests) == 0 {
		h.guests = slices.DeleteFunc(h.guests, func(guest *Tree) bool { return guest == t })
		h.guestCPU, h.problem = h.guestCPU+t.cpu+t.guestCPU, cmp.Or(h.problem, t.problem)
	}
}

// Guests returns the owners of the tree's guests, and of theirs.
func (t *Tree) Guests() (owners []Owner) {
	for _, guest := range t.lockedFamily()[1:] {
		owners = append(owners, guest.Owner)
	}
	return owners
}
