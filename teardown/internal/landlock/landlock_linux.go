package landlock

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fileRights are those that the kernel accepts on anything but a folder.
const fileRights = ReadFile | WriteFile | Truncate

// ABI returns the kernel's Landlock version, or 0 and why there is none.
func ABI() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch errno {
	case 0:
		return int(abi), nil
	case unix.ENOSYS:
		return 0, errors.New("this kernel has no Landlock, or a seccomp filter hides it")
	case unix.EOPNOTSUPP:
		return 0, errors.New("this kernel's Landlock is switched off (add landlock to its lsm= parameter)")
	}
	return 0, fmt.Errorf("the use of Landlock is refused, perhaps by a seccomp filter: %w", errno)
}

// Run calls start on a thread that is bound by r and has no_new_privs set. A
// process that start forks inherits both. The thread ends with the call. After
// an error, start has not been called.
//
// The files in streams may be opened again in the mode that they have, which
// is what a write to /dev/stderr does. Nil entries are skipped.
func (r Ruleset) Run(streams []*os.File, start func()) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: uint64(r.Denied)}
	if r.Signals {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	// An older kernel accepts the longer struct while the fields it lacks are zero.
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(fd))
	rules := rulesetFD{fd, r.Denied}
	for _, g := range r.Grants {
		if err := rules.grantPath(g); err != nil {
			return fmt.Errorf("%q: %w", g.Path, err)
		}
	}
	for _, f := range streams {
		if err := rules.grantStream(f); err != nil {
			return fmt.Errorf("%q: %w", f.Name(), err)
		}
	}
	done := make(chan error, 1)
	go onSpareThread(func() {
		err := rules.restrictThread()
		if err == nil {
			start()
		}
		done <- err
	})
	return <-done
}

// onSpareThread calls f on a thread that Go destroys afterwards. It must be the
// whole of a goroutine.
//
// Go never destroys the main thread, and the kernel judges a signal to a process
// by that thread: with it restricted, the child could signal this process.
func onSpareThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	defer runtime.UnlockOSThread()
	elsewhere := make(chan struct{})
	go onSpareThread(func() {
		close(elsewhere)
		f()
	})
	<-elsewhere
}

// A rulesetFD is a ruleset in the kernel.
type rulesetFD struct {
	fd     uintptr
	denied Access
}

func (r rulesetFD) grantPath(g Grant) error {
	fd, err := unix.Open(string(g.Path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		if g.Optional && !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) {
			return nil
		}
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		g.Access &= fileRights
	}
	return r.grant(fd, g.Access)
}

func (r rulesetFD) grantStream(f *os.File) error {
	if f == nil {
		return nil
	}
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var granted error
	err = conn.Control(func(fd uintptr) { granted = r.grantOpenFile(int(fd)) })
	return errors.Join(err, granted)
}

func (r rulesetFD) grantOpenFile(fd int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return err
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	access := fileRights
	switch flags & unix.O_ACCMODE {
	case unix.O_RDONLY:
		access = ReadFile
	case unix.O_WRONLY:
		access = WriteFile | Truncate
	}
	// Pipes, sockets and memfds take no rule, and need none.
	if err := r.grant(fd, access); !errors.Is(err, unix.EBADFD) {
		return err
	}
	return nil
}

func (r rulesetFD) grant(fd int, access Access) error {
	if access &= r.denied; access == 0 {
		return nil
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: uint64(access), Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_add_rule", errno)
	}
	return nil
}

func (r rulesetFD) restrictThread() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("set no_new_privs: prctl", err)
	}
	switch _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno {
	case 0:
		return nil
	case unix.E2BIG:
		return fmt.Errorf("this process is under as many Landlock rulesets as the kernel stacks: %w", errno)
	default:
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
}

// CheckAttr reports an attribute with which no process can be started under r.
func (r Ruleset) CheckAttr(attr *syscall.SysProcAttr) error {
	switch {
	case attr.Pdeathsig != 0 || attr.Ptrace:
		return errors.New("SysProcAttr's Pdeathsig and Ptrace follow the thread that starts the process, and that thread ends at once")
	case r.Denied&WriteFile != 0 && (attr.UidMappings != nil || attr.GidMappings != nil):
		return errors.New("SysProcAttr's UidMappings and GidMappings need a write to /proc, which the rule for writes refuses")
	case r.Denied != 0 && attr.Unshareflags&unix.CLONE_NEWNS != 0:
		return errors.New("CLONE_NEWNS in SysProcAttr.Unshareflags needs a mount, which any rule on files refuses")
	}
	return nil
}
