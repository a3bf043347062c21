package proc

import "time"

// Kernel is what teardown asks of the operating system. Native returns this
// platform's. Tests supply others, to inject faults and to recycle PIDs.
type Kernel interface {
	// Spawn starts a child that leads a new session. Its error names the cause.
	Spawn(spec Spec) (*Guard, error)

	// List returns every process. settled is false if a process was born during
	// the listing, and so may be missing from it.
	List() (all []Entry, settled bool, err error)

	// Inspect describes whichever process has the PID now.
	Inspect(pid int) (Info, error)

	// Markers returns the markers in the environment of whichever process has
	// the PID now.
	Markers(pid int) ([]Marker, error)

	// Open returns a handle on whichever process has the PID now. To learn
	// about that same process, read by PID and then check that it is not Gone.
	Open(pid int) (Handle, error)
}

// Signal is the name of a signal. Not every platform has numbers for them.
type Signal string

// The signals that teardown sends.
const (
	Term Signal = "SIGTERM"
	Cont Signal = "SIGCONT"
	Kill Signal = "SIGKILL"
)

// Handle refers to one process, and never to a later one with the same PID. It
// is safe for concurrent use. After Close, the process counts as gone.
type Handle interface {
	Identity() Identity
	// Signal returns errors.ErrUnsupported for a signal that the platform lacks.
	Signal(s Signal) error
	// Gone reports whether the process has exited. A zombie has exited.
	Gone() bool
	Close()
}

// Member is a process that was found to be in a tree.
type Member struct {
	Handle
	Name string
}

// Container knows a tree's processes without a scan. It is a Job Object, or a
// [Subreaper].
type Container interface {
	// Members returns the live processes, except the leader and those that known
	// reports. empty is true only if the container proves that none is left.
	Members(known func(pid int) bool) (found []Member, empty bool, err error)
}

// Job is a Container that can end all of its members at once. Unlike a group,
// it is named by a handle, so this is safe after the leader has exited.
type Job interface {
	Container
	Terminate() error
}

// Identity tells a process from all others of the same [Realm]. Receipts store it.
type Identity struct {
	PID int `json:"pid"`
	// Start is the time of birth in the platform's unit. It survives exec, and
	// is never less for a process than for its ancestors. It is 0 if it could
	// not be read.
	Start uint64 `json:"start"`
	// Unique is a number never used twice (the pidfs inode), or 0.
	Unique uint64 `json:"unique,omitzero"`
}

// Comparable reports whether the two have more than a PID to compare.
func (a Identity) Comparable(b Identity) bool {
	return a.Start != 0 && b.Start != 0 || a.Unique != 0 && b.Unique != 0
}

// Same reports whether the two are known to be one process.
func (a Identity) Same(b Identity) bool {
	agree := func(x, y uint64) bool { return x == y || x == 0 || y == 0 }
	return a.PID == b.PID && a.Comparable(b) && agree(a.Start, b.Start) && agree(a.Unique, b.Unique)
}

// Realm is one boot and one PID namespace. Receipts store it.
type Realm struct {
	Boot      string `json:"boot"`
	Namespace string `json:"namespace,omitzero"`
}

// Entry is a line of the process list.
type Entry struct {
	PID int
	// Serial differs between processes that have had the same PID, so an Entry
	// can be a cache key. It is 0 if the kernel gave none.
	Serial uint64
}

// Info is a process as it was at one moment.
type Info struct {
	Parent, Group, Session int
	Start                  uint64 // as Identity.Start
	Name                   string
	Dead                   bool // a zombie, with no thread running
	Killed                 bool // a fatal signal has reached it; only Linux tells
}

// Status is how a process ended. It converts to teardown.ExitStatus.
type Status struct {
	Code   int
	Signal string
}

// UnknownStatus is that of a process that still runs, or that another has reaped.
var UnknownStatus = Status{Code: -1}

// A poll waits FirstPoll at first, and doubles its wait up to LastPoll.
const (
	FirstPoll = 200 * time.Microsecond
	LastPoll  = 10 * time.Millisecond
)
