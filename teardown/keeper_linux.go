package teardown

import (
	"cmp"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"unsafe"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

// becomeKeeper makes this process the parent of every orphan below it. After
// an error the keeper works without a container.
func becomeKeeper() (func(*proc.Guard) proc.Container, error) {
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // else ps shows "exe"
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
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

// execPath is the path by which this program was started, made absolute.
var execPath string

// rememberSelf runs before the host can change its working directory.
func rememberSelf() {
	const atExecfn = 31 // the address of the path that was given to execve
	auxv, _ := unix.Auxv()
	for _, entry := range auxv {
		if entry[0] == atExecfn {
			execPath, _ = filepath.Abs(unix.BytePtrToString((*byte)(unsafe.Add(nil, entry[1]))))
		}
	}
}

// selfPath names the running binary. With /proc, it does so even after the file
// was replaced or deleted.
func selfPath() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		return cmp.Or(execPath, self), nil
	}
	return self, nil
}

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
