package proc

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
)

// lies is the real kernel, with a hook that can change what Inspect says.
type lies struct {
	Kernel
	inspect func(*Info)
}

func (k lies) Inspect(pid int) (Info, error) {
	info, err := k.Kernel.Inspect(pid)
	k.inspect(&info)
	return info, err
}

// walkFrom returns the PIDs that a walk takes to be below parent, when the
// kernel lists the given children for it.
func walkFrom(t *testing.T, k Kernel, parent Handle, listed ...int) (pids []int) {
	t.Helper()
	top := parent.Identity().PID
	w := walk{
		Subreaper: &Subreaper{Kernel: k, Leader: &Guard{}},
		known:     func(pid int) bool { return pid == top },
		children:  func(pid int) ([]int, error) { return map[int][]int{top: listed}[pid], nil },
		visited:   map[int]bool{},
	}
	w.visit(Member{Handle: parent})
	for _, m := range w.found {
		pids = append(pids, m.Identity().PID)
		m.Close()
	}
	return pids
}

func open(t *testing.T, pid int) Handle {
	t.Helper()
	h, err := Native().Open(pid)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// A listed PID can pass to a stranger before it is opened.
func TestKeeperTakesAListedPIDOnlyWithItsParentage(t *testing.T) {
	a, b := startCat(t).Process.Pid, startCat(t).Process.Pid
	if got := walkFrom(t, Native(), open(t, os.Getpid()), a); !slices.Equal(got, []int{a}) {
		t.Errorf("a real child: found %v, want %d", got, a)
	}
	if got := walkFrom(t, Native(), open(t, a), b); got != nil {
		t.Errorf("another's child: found %v", got)
	}
	// The parent has exited, so the number that the child names may be a stranger's.
	parent := open(t, os.Getpid())
	if got := walkFrom(t, lies{Native(), func(*Info) { parent.Close() }}, parent, a); got != nil {
		t.Errorf("the child of a parent that is gone: found %v", got)
	}
	if child := new(Subreaper).child(os.Getppid()); child != nil {
		t.Errorf("the keeper took %d for its child", child.pid)
	}
}

func TestHandleOnAReapedChildSparesTheNextWithItsPID(t *testing.T) {
	r, pid := new(Subreaper), startCat(t).Process.Pid
	old := r.child(pid)
	delete(r.adopted, pid) // as Reap does
	if err := old.Signal(Kill); !errors.Is(err, syscall.ESRCH) || !old.Gone() || r.child(pid).Gone() {
		t.Errorf("Signal = %v, Gone = %v", err, old.Gone())
	}
}

// gVisor lists a child's threads among the children, and has no pidfds.
func TestThreadIsNotTakenForAProcess(t *testing.T) {
	threads, err := readNumbered("/proc/self/task")
	if err != nil || len(threads) < 2 {
		t.Fatalf("threads: %v, %v", threads, err)
	}
	var listed []int
	for _, thread := range threads {
		listed = append(listed, thread.PID)
	}
	for _, k := range []Kernel{Native(), Linux{Pidfds: func() bool { return false }}} {
		if got := walkFrom(t, k, open(t, os.Getppid()), listed...); !slices.Equal(got, []int{os.Getpid()}) {
			t.Errorf("found %v, want %d alone", got, os.Getpid())
		}
	}
}

func TestHidepidIsReadFromTheTopmostMount(t *testing.T) {
	mount := func(options string) string { return "proc /proc proc rw" + options + " 0 0\n" }
	for mounts, want := range map[string]bool{
		mount(""):                               false,
		mount(",subset=pid"):                    false,
		mount(",hidepid=2"):                     true,
		mount("") + mount(",hidepid=invisible"): true,
		mount(",hidepid=invisible") + mount(""): false,
		mount(",gid=50,hidepid=noaccess"):       false,
		mount(",gid=50,hidepid=ptraceable"):     true,
	} {
		if got := hidesProcesses(mounts, []int{50, 1000}); got != want {
			t.Errorf("%q: got %v", mounts, got)
		}
	}
}
