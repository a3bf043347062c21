package proc

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// linuxChild waits on a pidfd in Go's poller, so it needs no thread. Where
// there are no pidfds (before Linux 5.4, and in some sandboxes) it takes one.
type linuxChild struct {
	reapedUsage
	id        Identity
	fd        int      // the pidfd, or -1
	file      *os.File // owns fd
	groupFlag int
}

func (k Linux) Spawn(l Spec) (*Guard, error) {
	c := &linuxChild{fd: -1, groupFlag: cmp.Or(k.GroupFlag, unix.PIDFD_SIGNAL_PROCESS_GROUP)}
	if l.Attr.PidFD = nil; k.Pidfds() {
		l.Attr.PidFD = &c.fd
	}
	pid, err := forkExec(l)
	if l.Attr.PidFD != nil && isRefusal(err) {
		l.Attr.PidFD = nil // the refusal may be of CLONE_PIDFD
		pid, err = forkExec(l)
	}
	if err != nil {
		return nil, err
	}
	c.id.PID = pid
	var degraded []string
	if c.fd < 0 && k.Pidfds() {
		if fd, err := unix.PidfdOpen(pid, 0); err == nil {
			c.fd = fd
			degraded = []string{"CLONE_PIDFD is refused, so the leader is known only by its PID for a moment after its start"}
		}
	}
	if c.fd < 0 {
		degraded = []string{"there are no pidfds, so a process is signalled by its PID, just after a check of its identity"}
	}
	if c.fd >= 0 {
		_ = unix.SetNonblock(c.fd, true) // AwaitExit can do without the poller
		c.file = os.NewFile(uintptr(c.fd), "pidfd")
		c.id.Unique = pidfsInode(c.fd)
	}
	// A start time of 0 only costs speed: no process is then too old to scan.
	if info, err := k.inspectChecked(pid); err == nil {
		if _, _, err := c.Peek(); err == nil {
			c.id.Start = info.Start
		}
	}
	g := NewGuard(c)
	g.Degraded = degraded
	return g, nil
}

// isRefusal reports whether err is how a sandbox refuses a system call or a flag.
func isRefusal(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{unix.EPERM, unix.EACCES, unix.EINVAL, unix.ENOSYS, unix.EOPNOTSUPP}, errno)
}

func (c *linuxChild) Identity() Identity { return c.id }

func (c *linuxChild) waitid(options int) (info unix.Siginfo, err error) {
	kind, id := unix.P_PIDFD, c.fd
	if c.fd < 0 {
		kind, id = unix.P_PID, c.id.PID
	}
	err = retryEINTR(func() error {
		return unix.Waitid(kind, id, &info, unix.WEXITED|unix.WNOWAIT|options, nil)
	})
	return info, err
}

// The values of si_code for a child that has ended.
const cldExited, cldKilled, cldDumped = 1, 2, 3

// isExit reports whether waitid returned an exit. Whatever its options, waitid
// also returns each stop of a child that has made us its tracer (PTRACE_TRACEME).
func isExit(info *unix.Siginfo) bool {
	return info.Signo != 0 && (info.Code == cldExited || info.Code == cldKilled || info.Code == cldDumped)
}

func (c *linuxChild) AwaitExit() {
	if c.file == nil {
		_, _ = c.waitid(0)
	} else if conn, err := c.file.SyscallConn(); err == nil {
		_ = conn.Read(func(fd uintptr) bool { return pidfdExited(int(fd)) })
	}
	// This loops only if the poller refused the pidfd, or while the child is
	// traced. An error, too, means that it has exited.
	for {
		if info, err := c.waitid(unix.WNOHANG); err != nil || isExit(&info) {
			return
		}
		time.Sleep(LastPoll)
	}
}

func (c *linuxChild) Peek() (Status, bool, error) {
	info, err := c.waitid(unix.WNOHANG)
	if err != nil {
		return c.stolenStatus(), false, err
	}
	if !isExit(&info) {
		return UnknownStatus, false, nil
	}
	_, status := childFields(&info)
	if info.Code == cldExited {
		return Status{Code: status}, true, nil
	}
	return killedBy(syscall.Signal(status)), true, nil
}

// stolenStatus recovers the status of a child that something else in the host
// has reaped. Linux keeps it since 6.15, from a moment after the reap begins.
func (c *linuxChild) stolenStatus() Status {
	for range 100 {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		if unix.IoctlPidfdInfo(c.fd, &info) != nil {
			break
		}
		if info.Mask&unix.PIDFD_INFO_EXIT != 0 {
			return exitStatus(unix.WaitStatus(info.Exit_code))
		}
		time.Sleep(FirstPoll)
	}
	return UnknownStatus
}

func (c *linuxChild) childless() bool {
	if !haveChildrenFiles() {
		return false
	}
	children, err := childrenOf(c.id.PID)
	return err == nil && len(children) == 0
}

func (c *linuxChild) Wait4() (Status, bool, error) { return c.wait4(c.id.PID) }

func (c *linuxChild) SignalGroup(s Signal) error {
	if c.fd >= 0 {
		err := unix.PidfdSendSignal(c.fd, s.number(), nil, c.groupFlag)
		if !errors.Is(err, unix.EINVAL) { // the flag came with Linux 6.9
			return err
		}
	}
	return unix.Kill(-c.id.PID, s.number())
}

func (c *linuxChild) Signal(s Signal) error {
	if c.fd >= 0 {
		return unix.PidfdSendSignal(c.fd, s.number(), nil, 0)
	}
	return unix.Kill(c.id.PID, s.number())
}

func (c *linuxChild) Close() {
	if c.file != nil {
		c.file.Close()
	}
}

// childFields returns si_pid and si_status, which lie in a union that x/sys
// does not name. The struct is the kernel's siginfo_t for SIGCHLD.
func childFields(info *unix.Siginfo) (pid, status int) {
	fields := (*struct {
		_                [3]int32
		_                [0]uintptr // the union is aligned for a pointer
		pid, uid, status int32
	})(unsafe.Pointer(info))
	return int(fields.pid), int(fields.status)
}
