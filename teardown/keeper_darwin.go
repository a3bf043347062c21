package teardown

import (
	"os"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// becomeKeeper gives no container: macOS has no subreapers, so its keeper scans.
func becomeKeeper() (func(*proc.Guard) proc.Container, error) { return nil, nil }

func keeperAttr() *syscall.SysProcAttr { return new(syscall.SysProcAttr) }

// gainedPrivileges reports whether this program has rights that its caller lacks.
func gainedPrivileges() bool { return os.Geteuid() != os.Getuid() || os.Getegid() != os.Getgid() }

func rememberSelf() {}

func selfPath() (string, error) { return os.Executable() }

// exportAttr has nothing to do: no attribute names a descriptor of the host's.
func exportAttr(*syscall.SysProcAttr) (*os.File, error) { return nil, nil }

func socketPairCloexec() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}
