package meter

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// censusPace is the least time between two listings of the machine's processes.
const censusPace = 4 * fastestPace

// censusesAfterActivity is two, since a process that is born or orphaned during
// one census can be missed by it.
const censusesAfterActivity = 2

// stranger is a process that was found to be in no tree.
type stranger struct {
	start  uint64
	parent int
	// sure says that it is older than every tree, or was judged twice with the
	// same parent. The first time, that parent may have been a member that was
	// just exiting.
	sure bool
}

// census is one search of all processes for members of any tree.
type census struct {
	*Sampler
	since    uint64 // no member is older
	anchors  map[int]anchor
	byMarker map[proc.Marker]*Tree
	err      error
}

// anchor is a known member. Its children are in its tree, and so is the session
// that it leads.
type anchor struct {
	tree *Tree
	id   proc.Identity
}

// census adds the new members of all trees. The caller holds passing.
func (s *Sampler) census() error {
	s.lastCensus = time.Now()
	s.mu.Lock()
	newest := s.newest
	s.newest = math.MaxUint64
	s.mu.Unlock()
	if newest != math.MaxUint64 { // they were judged before their tree was known
		maps.DeleteFunc(s.strangers, func(_ proc.Entry, x stranger) bool { return x.start >= newest })
	}
	c := &census{Sampler: s, since: math.MaxUint64, anchors: map[int]anchor{}, byMarker: map[proc.Marker]*Tree{}}
	for _, t := range s.watched() {
		c.include(t)
	}
	all, _, err := s.kernel.List()
	if err != nil {
		return err
	}
	if s.strangers == nil || len(s.strangers) > 2*len(all) {
		kept := make(map[proc.Entry]stranger, len(all))
		for _, e := range all {
			if x, ok := s.strangers[e]; ok {
				kept[e] = x
			}
		}
		s.strangers = kept
	}

	type newcomer struct {
		proc.Entry
		proc.Info
	}
	var unknown []newcomer
	for _, e := range all {
		if _, member := c.anchors[e.PID]; member || s.strangers[e].sure {
			continue
		}
		info, err := s.kernel.Inspect(e.PID)
		if c.note(err); err == nil {
			unknown = append(unknown, newcomer{e, info})
		}
	}
	// Parents come before their children.
	slices.SortFunc(unknown, func(a, b newcomer) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.PID, b.PID)) })
	for _, n := range unknown {
		old := n.Start < c.since || n.Dead
		if !old && c.treeOf(n.PID, n.Info) != nil {
			c.claim(n.PID)
		} else if before, again := s.strangers[n.Entry]; n.Serial != 0 && c.err == nil {
			s.strangers[n.Entry] = stranger{n.Start, n.Parent, old || again && before.parent == n.Parent}
		}
	}
	return c.err
}

// include makes the census look for the members of t.
func (c *census) include(t *Tree) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Container != nil {
		return
	}
	c.since, t.censuses = min(c.since, t.Leader.Start), max(t.censuses-1, 0)
	c.byMarker[t.Marker] = t
	for _, m := range t.members {
		c.anchors[m.id.PID] = anchor{t, m.id}
	}
}

// note keeps a failure to read a process, unless the process has exited or is
// another user's.
func (c *census) note(err error) {
	if c.err == nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
		c.err = err
	}
}

// treeOf returns the tree that the process is in, or nil.
func (c *census) treeOf(pid int, info proc.Info) *Tree {
	for _, number := range [...]int{info.Parent, info.Session} {
		if a, ok := c.anchors[number]; ok && c.holdsPID(a.id) {
			return a.tree
		}
	}
	markers, err := proc.TimedRead(&c.hung, hangTimeout, pid, c.kernel.Markers)
	if proc.IsShortage(err) { // a stranger that hangs is no failure of ours
		c.note(err)
	}
	for _, m := range slices.Backward(markers) {
		if t := c.byMarker[m]; t != nil {
			return t
		}
	}
	return nil
}

// holdsPID reports whether the process, alive or a zombie, still has its PID. If
// so, that number has meant no other process or session since it was found.
func (c *census) holdsPID(id proc.Identity) bool {
	h, err := c.kernel.Open(id.PID)
	if c.note(err); err != nil {
		return false
	}
	defer h.Close()
	return h.Identity().Same(id)
}

// claim takes hold of a process that looked like a member, and only then decides:
// what was read before may have described an earlier owner of the PID.
func (c *census) claim(pid int) {
	h, err := c.kernel.Open(pid)
	if c.note(err); err != nil {
		return
	}
	defer h.Close()
	info, err := c.kernel.Inspect(pid)
	if c.note(err); err != nil {
		return
	}
	if t := c.treeOf(pid, info); t != nil && !h.Gone() {
		c.anchors[pid] = anchor{t, h.Identity()}
		t.adopt([]proc.Identity{h.Identity()})
	}
}

// askContainer adds the new members of a tree that needs no census.
func (t *Tree) askContainer() (err error) {
	var found []proc.Member
	t.mu.Lock()
	if t.censuses = 0; !t.stopped {
		found, _, err = t.Container.Members(func(pid int) bool { return t.find(pid) != nil })
	}
	t.mu.Unlock()
	ids := make([]proc.Identity, len(found))
	for i, m := range found {
		ids[i] = m.Identity()
		m.Close()
	}
	t.adopt(ids)
	return err
}
