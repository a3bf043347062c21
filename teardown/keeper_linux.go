package teardown

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

// becomeKeeper makes this process the parent of every orphan below it.
func becomeKeeper() (func(*proc.Guard) proc.Container, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("become a subreaper: prctl", err)
	}
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // else ps shows "exe"
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	return func(leader *proc.Guard) proc.Container {
		r := &proc.Subreaper{Kernel: native.Kernel, Leader: leader}
		go func() {
			for range deaths {
				r.Reap()
			}
		}()
		return r
	}, nil
}

// keeperAttr has the host's death wake a keeper that is stopped. The signal
// follows the spawning thread and may come early, which for CONT is harmless.
func keeperAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT} }

// gainedPrivileges reports whether this program has rights that its caller lacks.
func gainedPrivileges() bool {
	const atSecure = 23
	auxv, _ := unix.Auxv()
	return slices.Contains(auxv, [2]uintptr{atSecure, 1})
}

// selfPath names the running binary even after it was replaced or deleted.
func selfPath() (string, error) { return "/proc/self/exe", nil }

// exportAttr makes attr fit to send to a keeper, and returns the file, if any,
// that the keeper needs as keeperExtraFD.
func exportAttr(attr *syscall.SysProcAttr) (*os.File, error) {
	attr.PidFD = nil
	if !attr.UseCgroupFD {
		return nil, nil
	}
	fd, err := unix.FcntlInt(uintptr(attr.CgroupFD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("SysProcAttr.CgroupFD", err)
	}
	attr.CgroupFD = keeperExtraFD
	return os.NewFile(uintptr(fd), "cgroup"), nil
}

func socketPairCloexec() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}
