package teardown

import (
	"fmt"
	"runtime"

	"github.com/acpdrive/acpdrive/internal/bytesize"
)

// Limits bound what a tree uses while it lives. The zero value bounds nothing.
// A limit that this system cannot enforce is an error from [Start], and so is any
// limit with a keeper from a release that had none.
//
// Without a Cgroup, the host samples the tree, with or without a keeper. A tree
// can pass a limit between two samples, and for as long as the host is stopped.
type Limits struct {
	// MemoryBytes bounds the memory that the tree uses. A shared page counts
	// once. Reserved address space and the pages of mapped files do not count.
	//
	// Past the limit, the largest process is killed until the tree fits. If that
	// is the leader, the whole tree is ended.
	MemoryBytes int64

	// Processes bounds the number of running processes, the leader included.
	// Threads do not count. Past the limit, the whole tree is ended.
	Processes int

	// Cgroup is a cgroup v2 folder in which the host may make cgroups, and which
	// has no process of its own. The tree gets a new cgroup in it. The kernel then
	// enforces MemoryBytes, ends what teardown could not find, and proves that
	// nothing is left. It needs Linux 5.14, and may be set without a limit.
	Cgroup string
}

func (l Limits) check() error {
	switch {
	case l.MemoryBytes < 0:
		return fmt.Errorf("the memory limit is negative: %d", l.MemoryBytes)
	case l.Processes < 0:
		return fmt.Errorf("the process limit is negative: %d", l.Processes)
	}
	return nil
}

// tasks is the cgroup's pids.max, which counts threads. It stops a fork bomb
// between two samples, and leaves each process room for a thread on every core.
func (l Limits) tasks() int { return min(l.Processes, 1<<16) * (32 + runtime.NumCPU()) }

// LimitKind names one of the [Limits]. More may be added.
type LimitKind string

// The kinds of limit.
const (
	LimitMemory    LimitKind = "memory"
	LimitProcesses LimitKind = "processes"
)

// LimitKill describes a process, or a whole tree, that was killed for a limit.
type LimitKill struct {
	Limit LimitKind `json:"limit"`
	// Max is the limit, in bytes or in processes.
	Max int64 `json:"max"`
	// Used is what the tree had, in the same unit. It is 0 if the kernel acted.
	Used int64 `json:"used,omitempty"`

	// PID, Name and MemoryBytes describe the process that was killed for memory.
	// They are zero if the kernel chose it, since the kernel does not say which.
	// The process chooses its Name, which may hold any bytes.
	PID         int    `json:"pid,omitempty"`
	Name        string `json:"name,omitempty"`
	MemoryBytes int64  `json:"memoryBytes,omitempty"`

	// Tree says that the whole tree was ended.
	Tree bool `json:"tree,omitempty"`
	// Problem is why the process could not be killed. The tree is then ended.
	Problem string `json:"problem,omitempty"`
}

// String reads like `memory limit of 2 GiB passed: killed pid 7 "cc1" (1.8 GiB)`.
func (k LimitKill) String() string {
	if k.Limit == LimitProcesses && k.Used == 0 {
		return fmt.Sprintf("process limit of %d passed: the kernel refused a process or thread; ended the tree", k.Max)
	} else if k.Limit == LimitProcesses {
		return fmt.Sprintf("process limit of %d passed: %d were running; ended the tree", k.Max, k.Used)
	}
	what := fmt.Sprintf("killed pid %d %q (%s)", k.PID, k.Name, bytesize.Format(k.MemoryBytes))
	switch {
	case k.Problem != "":
		what = fmt.Sprintf("could not kill pid %d %q (%s)", k.PID, k.Name, k.Problem)
	case k.PID == 0:
		what = "the kernel killed the largest process"
	}
	if k.Tree {
		what += "; ended the tree"
	}
	return fmt.Sprintf("memory limit of %s passed: %s", bytesize.Format(k.Max), what)
}

// LimitError says that a limit ended a tree. See [Process.LimitErr].
type LimitError struct {
	// Kill is the kill that ended it.
	Kill LimitKill
}

func (e *LimitError) Error() string { return e.Kill.String() }

// Resources is what a whole tree has used, with the trees that were started
// [Command.Within] it. Neither figure includes a keeper's own use.
type Resources struct {
	// CPUSeconds is the user and system time of all its processes.
	CPUSeconds float64 `json:"cpuSeconds"`

	// PeakMemoryBytes is a lower bound on the most memory that the tree had at
	// once. It is the largest sample, or the kernel's record of the largest single
	// process if that is more. That record also counts mapped files.
	PeakMemoryBytes int64 `json:"peakMemoryBytes"`

	// Partial says that CPUSeconds may lack the time of orphans, which is known
	// only as of their last sample. It is false once the tree has ended, if a
	// keeper on Linux, a cgroup or a Job Object has counted every process.
	Partial bool `json:"partial,omitempty"`

	// Problem is the first failure to read the tree, which may have hidden more.
	Problem string `json:"problem,omitempty"`
}
