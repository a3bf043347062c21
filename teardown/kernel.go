package teardown

// kernel is all that this package asks of the operating system. Each platform
// has one, from nativeKernel; tests put faults and recycled PIDs behind it.
//
// Everywhere in this file, a process that no longer exists is syscall.ESRCH.
type kernel interface {
	// spawn starts a child that leads a new session. Its error names the cause.
	spawn(l launch) (child, error)

	// list returns every process. settled is false if one may have been
	// missed because it was born during the listing.
	list() (all []entry, settled bool, err error)

	// inspect describes whichever process has the PID now.
	inspect(pid int) (procInfo, error)

	// markers returns the markers in the environment of whichever process has
	// the PID now.
	markers(pid int) ([]marker, error)

	// open takes hold of whichever process has the PID now. What is read by
	// PID after open describes that process if gone is still false afterwards.
	open(pid int) (handle, error)
}

// sig is a signal by name, which every platform can spell.
type sig string

const (
	sigTerm sig = "SIGTERM"
	sigCont sig = "SIGCONT"
	sigKill sig = "SIGKILL"
)

// handle is one process, never a successor to its PID. It is safe for
// concurrent use; after close, the process counts as gone.
type handle interface {
	identity() identity
	// signal returns errors.ErrUnsupported for a signal that the platform
	// lacks. The ladder then does not wait for its effect on a leader.
	signal(s sig) error
	// gone reports whether the process has exited. A zombie has.
	gone() bool
	close()
}

// child is a process that we spawned. Only its guard calls it.
type child interface {
	identity() identity
	// awaitExit blocks until the child has exited, and does not reap it.
	awaitExit()
	// peek asks after this very child without reaping it. An error, such as
	// ECHILD, means that its PID is no longer ours; status may still be known.
	peek() (status ExitStatus, exited bool, err error)
	// wait4 is Wait4(pid, WNOHANG): it reaps the child if it has exited.
	wait4() (status ExitStatus, reaped bool, err error)
	signalGroup(s sig) error
	signal(s sig) error
	close()
}

// container knows a tree's processes without a scan: a Job Object, or a
// subreaper's descendants. A child that implements it is its own container.
type container interface {
	// members returns the live processes, but for the leader and those that
	// known reports. proof is EvidenceNone unless the container is empty.
	members(known func(pid int) bool) (found []*member, proof Evidence, err error)
}

// identity tells a process from all others of the same boot and PID namespace.
type identity struct {
	PID int
	// Start is the time of birth in the platform's unit. It survives exec, and
	// is never less for a process than for its ancestors.
	Start uint64
	// Unique is a number never used twice (the pidfs inode), or 0.
	Unique uint64
}

// same reports whether the two are one process.
func (a identity) same(b identity) bool {
	return a.PID == b.PID && a.Start == b.Start && (a.Unique == b.Unique || a.Unique == 0 || b.Unique == 0)
}

// entry is a line of the process list.
type entry struct {
	pid int
	// serial differs between processes that have had the same PID, so that
	// what is known of one can be remembered. It is 0 if there is none.
	serial uint64
}

// procInfo is a process as it was at one moment.
type procInfo struct {
	parent, group, session int
	start                  uint64 // as identity.Start
	name                   string
	dead                   bool // a zombie, with no thread running
}
