package proc

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Subreaper is a keeper's container. Every descendant of the keeper is in the
// tree, and the tree is empty exactly when the keeper has no child.
type Subreaper struct {
	Kernel
	Leader *Guard

	mu      sync.Mutex       // held from seeing a child to reaping or signalling it
	adopted map[int]*adopted // the unreaped children that a search has found
}

// Reap reaps the children that have exited, the leader through its guard, and
// reports whether no child is left.
func (r *Subreaper) Reap() (childless bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var info unix.Siginfo
		err := retryEINTR(func() error {
			return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		})
		if err != nil || info.Signo == 0 {
			return errors.Is(err, unix.ECHILD)
		}
		switch pid, _ := childFields(&info); {
		case !isExit(&info): // a stop, which would be reported again and again
			_ = unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WNOHANG, nil)
		case pid == r.Leader.ID.PID && r.Leader.HoldsPID():
			r.Leader.Reap()
		default:
			// Only the leader can have been reaped since, and we have no
			// child that another goroutine waits for.
			_, _, _ = wait4(pid, nil)
			delete(r.adopted, pid)
		}
	}
}

// Members needs /proc only to find processes that are not yet the keeper's own
// children. Every process becomes one when its parents have been ended.
func (r *Subreaper) Members(known func(int) bool) ([]Member, bool, error) {
	if r.Reap() {
		return nil, true, nil
	}
	w := walk{Subreaper: r, known: known, children: childrenOf, visited: map[int]bool{}}
	if w.err = checkProc(); w.err != nil {
		w.children = nil
	} else if !haveChildrenFiles() {
		byParent, err := childrenByScan(r.Kernel)
		w.children = func(pid int) ([]int, error) { return byParent[pid], err }
	}
	pids := w.childrenOf(os.Getpid())
	if len(pids) == 0 {
		pids = r.probeChildren()
	}
	// Newest first: in a chain of forks and exits, only the newest is alive.
	for _, pid := range slices.Backward(pids) {
		if child := r.child(pid); child != nil && !w.visited[pid] {
			var info Info
			if w.children != nil {
				info, _ = r.Inspect(pid) // for the name only
			}
			w.visit(Member{child, info.Name})
		}
	}
	return w.found, false, w.err
}

// walk is one descent from the keeper. What it misses, a later one finds.
type walk struct {
	*Subreaper
	known    func(int) bool
	children func(pid int) ([]int, error) // nil without /proc
	visited  map[int]bool
	found    []Member
	err      error
}

// visit collects a process of the tree and its descendants.
func (w *walk) visit(m Member) {
	parent := m.Identity().PID
	w.visited[parent] = true
	for _, pid := range slices.Backward(w.childrenOf(parent)) {
		if w.visited[pid] {
			continue
		}
		child, err := w.Open(pid)
		if err != nil {
			w.note(err)
			continue
		}
		// A stranger may have taken the PID since it was listed. What Inspect
		// says counts only if both processes still have their PIDs afterwards.
		if info, err := w.Inspect(pid); err == nil && info.Parent == parent && !m.Gone() && !child.Gone() {
			w.visit(Member{child, info.Name})
		} else {
			child.Close()
		}
	}
	if w.known(parent) || parent == w.Leader.ID.PID && w.Leader.HoldsPID() || m.Gone() {
		m.Close()
	} else {
		w.found = append(w.found, m)
	}
}

func (w *walk) childrenOf(pid int) []int {
	if w.children == nil {
		return nil
	}
	pids, err := w.children(pid)
	w.note(err)
	return pids
}

func (w *walk) note(err error) {
	if err != nil && !errors.Is(err, unix.ESRCH) {
		w.err = err
	}
}

// haveChildrenFiles reports whether the kernel has CONFIG_PROC_CHILDREN.
var haveChildrenFiles = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.R_OK) == nil
})

// childrenOf returns as many children as it could read, even with an error.
func childrenOf(pid int) ([]int, error) {
	var children []int
	threads, err := readNumbered(procPath(pid, "task"))
	for _, t := range threads {
		text, readErr := readProc(procPath(pid, "task/"+strconv.Itoa(t.PID)+"/children"), 256)
		err = cmp.Or(err, readErr)
		for field := range bytes.FieldsSeq(text) {
			children = append(children, int(leadingNumber(field)))
		}
	}
	return children, err
}

func childrenByScan(k Kernel) (map[int][]int, error) {
	all, _, err := k.List()
	byParent := map[int][]int{}
	for _, e := range all {
		if info, err := k.Inspect(e.PID); err == nil {
			byParent[info.Parent] = append(byParent[info.Parent], e.PID)
		}
	}
	return byParent, err
}
