package teardown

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

// subreaper is a keeper's container. Every descendant of the keeper is in the
// tree, and the tree is empty exactly when the keeper has no child.
type subreaper struct {
	kernel
	leader *guard
	mu     sync.Mutex // between seeing a zombie and reaping it
}

// reap reaps the children that have exited, the leader through its guard, and
// reports whether no child is left.
func (r *subreaper) reap() (childless bool) {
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
		case pid == r.leader.id.PID && r.leader.holdsPID():
			r.leader.reap()
		default:
			// Only the leader can have been reaped since, and we have no
			// child that another goroutine waits for.
			_, _, _ = wait4(pid)
		}
	}
}

func (r *subreaper) members(known func(int) bool) ([]*member, Evidence, error) {
	if r.reap() {
		return nil, EvidenceKeeper, nil
	}
	if err := checkProc(); err != nil {
		return nil, EvidenceNone, err
	}
	w := walk{subreaper: r, self: os.Getpid(), known: known, children: childrenOf, visited: map[int]bool{}}
	if !haveChildrenFiles() {
		byParent, err := childrenByScan(r.kernel)
		if err != nil {
			return nil, EvidenceNone, err
		}
		w.children = func(pid int) ([]int, error) { return byParent[pid], nil }
	}
	w.below(w.self, nil)
	return w.found, EvidenceNone, w.err
}

// walk is one descent from the keeper. What it misses, a later one finds.
type walk struct {
	*subreaper
	self     int
	known    func(int) bool
	children func(pid int) ([]int, error)
	visited  map[int]bool
	found    []*member
	err      error
}

// below collects the descendants of parent, which h holds unless it is the keeper.
func (w *walk) below(parent int, h handle) {
	children, err := w.children(parent)
	w.note(err)
	// Newest first: in a chain of forks and exits, only the newest is alive.
	for _, pid := range slices.Backward(children) {
		if w.visited[pid] {
			continue
		}
		child, err := w.open(pid)
		if err != nil {
			w.note(err)
			continue
		}
		info, err := w.inspect(pid)
		ours := err == nil && (info.parent == w.self || info.parent == parent && !h.gone()) && !child.gone()
		if ours {
			w.visited[pid] = true
			w.below(pid, child)
		}
		if ours && !w.known(pid) && !child.identity().same(w.leader.id) {
			w.found = append(w.found, &member{handle: child, name: info.name})
		} else {
			child.close()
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
		text, readErr := readProc(procPath(pid, "task/"+strconv.Itoa(t.pid)+"/children"), 256)
		err = cmp.Or(err, readErr)
		for field := range bytes.FieldsSeq(text) {
			children = append(children, int(leadingNumber(field)))
		}
	}
	return children, err
}

func childrenByScan(k kernel) (map[int][]int, error) {
	all, _, err := k.list()
	byParent := map[int][]int{}
	for _, e := range all {
		if info, err := k.inspect(e.pid); err == nil {
			byParent[info.parent] = append(byParent[info.parent], e.pid)
		}
	}
	return byParent, err
}
