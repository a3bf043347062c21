package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/windows"
)

// windowsChild is a process in a job of its own. The job stands in for the
// process group, and is the tree's container.
type windowsChild struct {
	id            Identity
	process       windows.Handle
	job           job
	keepSurvivors bool
	killed        atomic.Bool
}

func (windowsKernel) Spawn(l Spec) (*Guard, error) {
	j, err := newJob(l.MaxMemory, l.MaxProcesses)
	if err != nil {
		return nil, err
	}
	pid, process, err := startSuspended(l)
	if err != nil {
		j.close()
		return nil, err
	}
	c := &windowsChild{process: process, job: j, keepSurvivors: l.KeepSurvivors}
	if c.id, err = identifyProcess(process, pid); err == nil {
		err = j.adopt(process)
	}
	if err != nil {
		if windows.TerminateProcess(process, killedCode) == nil {
			c.AwaitExit()
		}
		c.Close()
		return nil, err
	}
	return NewGuard(c), nil
}

func startSuspended(l Spec) (pid int, process windows.Handle, err error) {
	if isBatch(l.Path) {
		if l, err = throughCmd(l); err != nil {
			return 0, 0, err
		}
	}
	// How the child ends is the host's decision. A group of its own keeps Ctrl+C
	// from it. Ctrl+Break reaches every process on a console, so it also gets a
	// console of its own, with no window, unless it was given the host's to use.
	l.Attr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	if l.Attr.CreationFlags&(windows.DETACHED_PROCESS|windows.CREATE_NEW_CONSOLE) == 0 && !slices.ContainsFunc(l.Files, isConsole) {
		l.Attr.CreationFlags |= windows.CREATE_NO_WINDOW
	}
	attr := &syscall.ProcAttr{Dir: l.Dir, Env: l.Env, Sys: l.Attr}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, 0, err
	}
	defer null.Close()
	for i, f := range l.Files {
		if f == nil {
			f = null
		}
		// A closed file's handle is -1, which to Windows means this process.
		if f.Fd() == uintptr(windows.InvalidHandle) {
			return 0, 0, fmt.Errorf("a file for the child (number %d): %w", i, os.ErrClosed)
		}
		attr.Files = append(attr.Files, f.Fd())
	}
	defer runtime.KeepAlive(l.Files)
	pid, h, err := syscall.StartProcess(l.Path, l.Argv, attr)
	if errors.Is(err, windows.ERROR_BAD_EXE_FORMAT) {
		err = fmt.Errorf("not executable on this machine: %w", err)
	}
	return pid, windows.Handle(h), err
}

func isConsole(f *os.File) bool {
	var mode uint32
	return f != nil && windows.GetConsoleMode(windows.Handle(f.Fd()), &mode) == nil
}

// throughCmd runs a batch file by the system's own cmd.exe. Left to itself,
// CreateProcess would do that too, but with arguments quoted for another parser.
func throughCmd(l Spec) (Spec, error) {
	if l.Attr.CmdLine != "" {
		return l, nil // the caller has done the quoting
	}
	// cmd.exe would go on in the Windows folder instead.
	if dir, err := filepath.Abs(l.Dir); err == nil && strings.HasPrefix(dir, `\\`) {
		return l, fmt.Errorf("working directory %q: a batch file cannot start in a UNC path", dir)
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return l, os.NewSyscallError("GetSystemDirectory", err)
	}
	l.Attr.CmdLine, err = batchCommandLine(l.Path, l.Argv[1:])
	l.Path = filepath.Join(system, "cmd.exe")
	return l, err
}

func (c *windowsChild) Identity() Identity { return c.id }

func (c *windowsChild) AwaitExit() { _, _ = windows.WaitForSingleObject(c.process, windows.INFINITE) }

func (c *windowsChild) Peek() (Status, bool, error) {
	if !hasExited(c.process) {
		return UnknownStatus, false, nil
	}
	var code uint32
	switch err := windows.GetExitCodeProcess(c.process, &code); {
	case err != nil:
		return UnknownStatus, true, nil
	case code == killedCode && c.killed.Load():
		return Status{Code: -1, Signal: string(Kill)}, true, nil
	}
	return Status{Code: int(code)}, true, nil
}

// Wait4 frees nothing: the PID is ours until close.
func (c *windowsChild) Wait4() (Status, bool, error) { return c.Peek() }

func (c *windowsChild) SignalGroup(s Signal) error {
	if s != Kill {
		return errors.ErrUnsupported
	}
	c.killed.Store(true)
	return c.job.terminate()
}

func (c *windowsChild) Signal(s Signal) error { return c.SignalGroup(s) }

// jobContainer is the part of a windowsChild that needs no Guard.
type jobContainer struct{ child *windowsChild }

func (c *windowsChild) container() Container { return jobContainer{c} }

func (j jobContainer) Terminate() error { return j.child.job.terminate() }

func (j jobContainer) Members(known func(pid int) bool) (found []Member, empty bool, err error) {
	c := j.child
	leaderExited := hasExited(c.process)
	pids, err := c.job.pids()
	if err != nil {
		return nil, false, err
	}
	// Whatever is listed may have started another since, even if it is gone.
	empty = true
	for _, number := range pids {
		pid := int(number)
		if pid != c.id.PID || !leaderExited {
			empty = false
		}
		if pid == c.id.PID || known(pid) {
			continue
		}
		switch h, openErr := openWindowsHandle(pid); {
		case errors.Is(openErr, syscall.ESRCH):
		case openErr != nil:
			err = openErr
		default:
			found = append(found, Member{Handle: h, Name: h.name()})
		}
	}
	found, confirmErr := c.confirm(found)
	return found, empty, errors.Join(err, confirmErr)
}

// confirm keeps those that the job still lists. A PID may have passed to a
// stranger before it was opened, but cannot pass on while it is open.
func (c *windowsChild) confirm(opened []Member) (confirmed []Member, err error) {
	if len(opened) == 0 {
		return nil, nil
	}
	pids, err := c.job.pids()
	slices.Sort(pids)
	for _, m := range opened {
		if _, listed := slices.BinarySearch(pids, uintptr(m.Identity().PID)); listed {
			confirmed = append(confirmed, m)
		} else {
			m.Close()
		}
	}
	return confirmed, err
}

func (c *windowsChild) totals() Totals { return c.job.totals() }

func (c *windowsChild) Close() {
	if c.keepSurvivors {
		_ = c.job.limit(new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)) // if this fails they end with the job, which is the safe side
	}
	c.job.close()
	_ = windows.CloseHandle(c.process)
}
