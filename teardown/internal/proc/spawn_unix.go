//go:build linux || darwin

package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
)

// forkExec starts l as the leader of a new session. It avoids os.Process, whose
// Wait would be a second reaper.
func forkExec(l Spec) (pid int, err error) {
	// With Setpgid in place of Setsid, one process that reads the terminal
	// would stop the whole group; the two together give EPERM.
	l.Attr.Setsid, l.Attr.Setpgid, l.Attr.Foreground = true, false, false
	attr := &syscall.ProcAttr{Dir: l.Dir, Env: l.Env, Sys: l.Attr}
	var null *os.File
	for i, f := range l.Files {
		if f == nil && null == nil {
			if null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return 0, Explain(err)
			}
			defer null.Close()
		}
		if f == nil {
			f = null
		}
		fd := f.Fd()
		if fd == ^uintptr(0) {
			return 0, fmt.Errorf("a file for the child (number %d): %w", i, os.ErrClosed)
		}
		attr.Files = append(attr.Files, fd)
	}
	defer runtime.KeepAlive(l.Files)
	if l.Rules == nil {
		return forkWhenFree(l, attr)
	}
	if err := l.Rules.Run(l.Files, func() { pid, err = forkWhenFree(l, attr) }); err != nil {
		return 0, fmt.Errorf("confine: %w", Explain(err))
	}
	return pid, err
}

func forkWhenFree(l Spec, attr *syscall.ProcAttr) (pid int, err error) {
	// A program that was just written stays busy for as long as a child that
	// another goroutine forked holds the writer's descriptor.
	for pause := time.Millisecond; ; pause *= 2 {
		pid, err = syscall.ForkExec(l.Path, l.Argv, attr)
		if !errors.Is(err, syscall.ETXTBSY) || pause > 500*time.Millisecond {
			return pid, explainExec(l, err)
		}
		time.Sleep(pause)
	}
}

// explainExec words the failure to run a program that was found.
func explainExec(l Spec, err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("its interpreter or loader is missing (see its #! line, which must not end in CR): %w", err)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("not executable on this machine, or a script with no #! line: %w", err)
	case errors.Is(err, syscall.EACCES) && l.Dir != "" && unix.Access(l.Dir, unix.X_OK) != nil:
		return fmt.Errorf("working directory %q: %w", l.Dir, err)
	case errors.Is(err, syscall.EACCES) && l.Rules != nil && l.Rules.Denied&landlock.ReadFile != 0:
		return fmt.Errorf("it or its interpreter is outside the readable folders, or not executable: %w", err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("not executable: %w", err)
	}
	return Explain(err)
}

// Explain names the limit behind err, if there is one.
func Explain(err error) error {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("descriptor limit reached (RLIMIT_NOFILE, ulimit -n, is %s): %w", rlimit(unix.RLIMIT_NOFILE), Cause(err))
	case errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("the system's descriptor limit (fs.file-max, kern.maxfiles) is reached: %w", Cause(err))
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf("process limit reached (RLIMIT_NPROC, ulimit -u, is %s; a cgroup's pids.max and the kernel's limits count too): %w", rlimit(unix.RLIMIT_NPROC), err)
	}
	return err
}

func rlimit(resource int) string {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return "unknown"
	}
	if limit.Cur >= 1<<62 {
		return "unlimited"
	}
	return fmt.Sprint(limit.Cur)
}

func (s Signal) number() syscall.Signal { return unix.SignalNum(string(s)) }

// ChildrenTotals returns the kernel's figures for all that this process has reaped.
func ChildrenTotals() Totals {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // cannot fail
	return rusageTotals(&usage)
}

// reapedUsage keeps what wait4 tells of a child.
type reapedUsage struct{ usage *unix.Rusage }

func (r *reapedUsage) wait4(pid int) (Status, bool, error) {
	var usage unix.Rusage
	status, reaped, err := wait4(pid, &usage)
	if reaped {
		r.usage = new(usage)
	}
	return status, reaped, err
}

func (r *reapedUsage) totals() Totals {
	if r.usage == nil {
		return Totals{}
	}
	return rusageTotals(r.usage)
}

// wait4 is Wait4(pid, WNOHANG). usage may be nil.
func wait4(pid int, usage *unix.Rusage) (status Status, reaped bool, err error) {
	var ws unix.WaitStatus
	var got int
	err = retryEINTR(func() (err error) {
		got, err = unix.Wait4(pid, &ws, unix.WNOHANG, usage)
		return err
	})
	if err != nil || got == 0 || !ws.Exited() && !ws.Signaled() { // the last is a traced child's stop
		return UnknownStatus, false, err
	}
	return exitStatus(ws), true, nil
}

func exitStatus(ws unix.WaitStatus) Status {
	if ws.Signaled() {
		return killedBy(ws.Signal())
	}
	return Status{Code: ws.ExitStatus()}
}

func killedBy(s syscall.Signal) Status {
	name := unix.SignalName(s)
	if name == "" {
		name = fmt.Sprintf("signal %d", int(s))
	}
	return Status{Code: -1, Signal: name}
}

func retryEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
