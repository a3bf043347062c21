package teardown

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
	id            identity
	process       windows.Handle
	job           job
	keepSurvivors bool
	killed        atomic.Bool
}

func (windowsKernel) spawn(l launch) (child, error) {
	j, err := newJob()
	if err != nil {
		return nil, err
	}
	pid, process, err := startSuspended(l)
	if err != nil {
		j.close()
		return nil, err
	}
	c := &windowsChild{process: process, job: j, keepSurvivors: l.keepSurvivors}
	if c.id, err = identifyProcess(process, pid); err == nil {
		err = j.adopt(process)
	}
	if err != nil {
		if windows.TerminateProcess(process, killedCode) == nil {
			c.awaitExit()
		}
		c.close()
		return nil, err
	}
	return c, nil
}

func startSuspended(l launch) (pid int, process windows.Handle, err error) {
	if isBatch(l.path) {
		if l, err = throughCmd(l); err != nil {
			return 0, 0, err
		}
	}
	// In a group of its own, the child does not get the console's Ctrl+C: as
	// with a session elsewhere, how it ends is the host's decision.
	l.attr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	attr := &syscall.ProcAttr{Dir: l.dir, Env: l.env, Sys: l.attr}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, 0, err
	}
	defer null.Close()
	for i, f := range l.files {
		if f == nil {
			f = null
		}
		// A closed file's handle is -1, which to Windows means this process.
		if f.Fd() == uintptr(windows.InvalidHandle) {
			return 0, 0, fmt.Errorf("a file for the child (number %d): %w", i, os.ErrClosed)
		}
		attr.Files = append(attr.Files, f.Fd())
	}
	defer runtime.KeepAlive(l.files)
	pid, h, err := syscall.StartProcess(l.path, l.argv, attr)
	if errors.Is(err, windows.ERROR_BAD_EXE_FORMAT) {
		err = fmt.Errorf("not executable on this machine: %w", err)
	}
	return pid, windows.Handle(h), err
}

// throughCmd runs a batch file by the system's own cmd.exe. Left to itself,
// CreateProcess would do that too, but with arguments quoted for another parser.
func throughCmd(l launch) (launch, error) {
	if l.attr.CmdLine != "" {
		return l, nil // the caller has done the quoting
	}
	// cmd.exe would go on in the Windows folder instead.
	if dir, err := filepath.Abs(l.dir); err == nil && strings.HasPrefix(dir, `\\`) {
		return l, fmt.Errorf("working directory %q: a batch file cannot start in a UNC path", dir)
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return l, os.NewSyscallError("GetSystemDirectory", err)
	}
	l.attr.CmdLine, err = batchCommandLine(l.path, l.argv[1:])
	l.path = filepath.Join(system, "cmd.exe")
	return l, err
}

func (c *windowsChild) identity() identity { return c.id }

func (c *windowsChild) awaitExit() { _, _ = windows.WaitForSingleObject(c.process, windows.INFINITE) }

func (c *windowsChild) peek() (ExitStatus, bool, error) {
	if !hasExited(c.process) {
		return unknownExit, false, nil
	}
	var code uint32
	switch err := windows.GetExitCodeProcess(c.process, &code); {
	case err != nil:
		return unknownExit, true, nil
	case code == killedCode && c.killed.Load():
		return ExitStatus{Code: -1, Signal: string(sigKill)}, true, nil
	}
	return ExitStatus{Code: int(code)}, true, nil
}

// wait4 frees nothing: the PID is ours until close.
func (c *windowsChild) wait4() (ExitStatus, bool, error) { return c.peek() }

func (c *windowsChild) signalGroup(s sig) error {
	if s != sigKill {
		return errors.ErrUnsupported
	}
	c.killed.Store(true)
	return c.job.terminate()
}

func (c *windowsChild) signal(s sig) error { return c.signalGroup(s) }

func (c *windowsChild) members(known func(pid int) bool) (found []*member, proof Evidence, err error) {
	leaderExited := hasExited(c.process)
	pids, err := c.job.pids()
	if err != nil {
		return nil, EvidenceNone, err
	}
	// Whatever is listed may have started another since, even if it is gone.
	proof = EvidenceJob
	for _, number := range pids {
		pid := int(number)
		if pid != c.id.PID || !leaderExited {
			proof = EvidenceNone
		}
		if pid == c.id.PID || known(pid) {
			continue
		}
		switch h, openErr := openWindowsHandle(pid); {
		case errors.Is(openErr, syscall.ESRCH):
		case openErr != nil:
			err = openErr
		default:
			found = append(found, &member{handle: h, name: h.name()})
		}
	}
	found, confirmErr := c.confirm(found)
	return found, proof, errors.Join(err, confirmErr)
}

// confirm keeps those that the job still lists. A PID may have passed to a
// stranger before it was opened, but cannot pass on while it is open.
func (c *windowsChild) confirm(opened []*member) (confirmed []*member, err error) {
	if len(opened) == 0 {
		return nil, nil
	}
	pids, err := c.job.pids()
	slices.Sort(pids)
	for _, m := range opened {
		if _, listed := slices.BinarySearch(pids, uintptr(m.identity().PID)); listed {
			confirmed = append(confirmed, m)
		} else {
			m.close()
		}
	}
	return confirmed, err
}

func (c *windowsChild) close() {
	if c.keepSurvivors {
		_ = c.job.limit(0) // if this fails they end with the job, which is the safe side
	}
	c.job.close()
	_ = windows.CloseHandle(c.process)
}
