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
	mu     sync.Mutex // between seeing a zombie and reaping it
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
			_, _, _ = wait4(pid)
		}
	}
}

func (r *Subreaper) Members(known func(int) bool) ([]Member, bool, error) {
	if r.Reap() {
		return nil, true, nil
	}
	if err := checkProc(); err != nil {
		return nil, false, err
	}
	w := walk{Subreaper: r, self: os.Getpid(), known: known, children: childrenOf, visited: map[int]bool{}}
	if !haveChildrenFiles() {
		byParent, err := childrenByScan(r.Kernel)
		if err != nil {
			return nil, false, err
		}
		w.children = func(pid int) ([]int, error) { return byParent[pid], nil }
	}
	w.below(w.self, nil)
	return w.found, false, w.err
}

// walk is one descent from the keeper. What it misses, a later one finds.
type walk struct {
	*Subreaper
	self     int
	known    func(int) bool
	children func(pid int) ([]int, error)
	visited  map[int]bool
	found    []Member
	err      error
}

// below collects the descendants of parent, which h holds unless it is the keeper.
func (w *walk) below(parent int, h Handle) {
	children, err := w.children(parent)
	w.note(err)
	// Newest first: in a chain of forks and exits, only the newest is alive.
	for _, pid := range slices.Backward(children) {
		if w.visited[pid] {
			continue
		}
		child, err := w.Open(pid)
		if err != nil {
			w.note(err)
			continue
		}
		info, err := w.Inspect(pid)
		ours := err == nil && (info.Parent == w.self || info.Parent == parent && !h.Gone()) && !child.Gone()
		if ours {
			w.visited[pid] = true
			w.below(pid, child)
		}
		if ours && !w.known(pid) && !child.Identity().Same(w.Leader.ID) {
			w.found = append(w.found, Member{Handle: child, Name: info.Name})
		} else {
			child.Close()
		}
	}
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
