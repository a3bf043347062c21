//go:build darwin || linux

package teardown

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file holds every decision that is made for macOS, and kernel_darwin.go
// only the system calls. It builds on Linux too, so that Linux can test it.

// xnuCalls are macOS's system calls, with their quirks.
type xnuCalls interface {
	// procs is sysctl kern.proc.all, and proc is kern.proc.pid. Both see zombies.
	procs() ([]xnuProc, error)
	proc(pid int) (xnuProc, error)
	// session is getsid(2), to which an exiting process is ESRCH.
	session(pid int) (int, error)
	// procArgs is sysctl kern.procargs2. It answers EINVAL for another user's
	// process and for one that is gone, and omits the environment of one that
	// System Integrity Protection covers.
	procArgs(pid int) ([]byte, error)
	// awaitNoteExit attaches EVFILT_PROC, and blocks until NOTE_EXIT if still
	// then returns true. An exiting process is ESRCH.
	awaitNoteExit(pid int, still func() bool) (unix.WaitStatus, error)
	// kill is kill(2), to which a group of zombies is EPERM.
	kill(pid int, s syscall.Signal) error
}

// xnuProc is a kinfo_proc.
type xnuProc struct {
	pid, parent, group int
	start              uint64 // microseconds since 1970
	name               string
	exiting, zombie    bool
	status             unix.WaitStatus // a zombie's, or statusTooLarge
}

// statusTooLarge is what kinfo_proc has for an exit(3) argument outside 0 to 255.
const statusTooLarge = 0xffff

func (p xnuProc) identity() identity { return identity{PID: p.pid, Start: p.start} }

type xnuKernel struct{ xnuCalls }

// list lists twice, since nothing else tells whether a process was born meanwhile.
func (k xnuKernel) list() (all []entry, settled bool, err error) {
	for range 2 {
		procs, err := k.procs()
		if err != nil {
			return nil, false, err
		}
		now := make([]entry, 0, len(procs))
		for _, p := range procs {
			if p.pid > 0 { // 0 is the kernel, and to getsid it is the caller
				now = append(now, entry{pid: p.pid, serial: p.start})
			}
		}
		all, settled = now, slices.Equal(all, now)
	}
	return all, settled, nil
}

func (k xnuKernel) inspect(pid int) (procInfo, error) {
	p, err := k.proc(pid)
	if err != nil {
		return procInfo{}, err
	}
	info := procInfo{parent: p.parent, group: p.group, start: p.start, name: p.name, dead: p.zombie}
	if !p.zombie {
		info.session, err = k.session(pid)
	}
	return info, err
}

func (k xnuKernel) markers(pid int) ([]marker, error) {
	args, err := k.procArgs(pid)
	if err == nil {
		return parseMarkers(xnuEnviron(args)), nil
	}
	if !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EIO) {
		return nil, err
	}
	switch p, err := k.proc(pid); {
	case err != nil:
		return nil, err
	case p.exiting || p.zombie:
		return nil, syscall.ESRCH
	}
	return nil, syscall.EPERM
}

// xnuEnviron skips what precedes the environment: argc, the program's path, its
// padding and the arguments. An argument that looks like a marker is not one.
func xnuEnviron(args []byte) []byte {
	if len(args) < 4 {
		return nil
	}
	_, rest, _ := bytes.Cut(args[4:], []byte{0})
	rest = bytes.TrimLeft(rest, "\x00")
	for n := binary.NativeEndian.Uint32(args); n > 0 && len(rest) > 0; n-- {
		_, rest, _ = bytes.Cut(rest, []byte{0})
	}
	return rest
}

// again returns the process id as it is now, or ESRCH if it has been reaped.
func (k xnuKernel) again(id identity) (xnuProc, error) {
	p, err := k.proc(id.PID)
	if err == nil && !p.identity().same(id) {
		return xnuProc{}, syscall.ESRCH
	}
	return p, err
}

// xnuHandle checks the start time before each signal. With no pidfd, the PID
// could be reaped and handed out again between those two system calls.
type xnuHandle struct {
	kernel xnuKernel
	id     identity
	closed atomic.Bool
}

func (k xnuKernel) open(pid int) (handle, error) {
	p, err := k.proc(pid)
	if err != nil {
		return nil, err
	}
	return &xnuHandle{kernel: k, id: p.identity()}, nil
}

// check returns nil only if the process is known to run.
func (h *xnuHandle) check() error {
	p, err := h.kernel.again(h.id)
	if h.closed.Load() || p.zombie {
		return syscall.ESRCH
	}
	return err
}

func (h *xnuHandle) signal(s sig) error {
	if err := h.check(); err != nil {
		return err
	}
	return h.kernel.kill(h.id.PID, s.number())
}

func (h *xnuHandle) identity() identity { return h.id }
func (h *xnuHandle) gone() bool         { return errors.Is(h.check(), syscall.ESRCH) }
func (h *xnuHandle) close()             { h.closed.Store(true) }

// xnuChild peeks with sysctl, because wait4 here ignores WNOWAIT and reaps.
type xnuChild struct {
	kernel xnuKernel
	id     identity                   // Start is 0 if it could not be read
	noted  atomic.Pointer[ExitStatus] // what came with NOTE_EXIT
}

func (k xnuKernel) spawn(l launch) (child, error) {
	pid, err := forkExec(l)
	if err != nil {
		return nil, err
	}
	c := &xnuChild{kernel: k, id: identity{PID: pid}}
	if p, err := k.proc(pid); err == nil {
		c.id = p.identity()
	}
	return c, nil
}

func (c *xnuChild) peek() (ExitStatus, bool, error) {
	p, err := c.kernel.proc(c.id.PID)
	switch {
	case err != nil:
		// A failed sysctl must not set the latch on a child that lives: it
		// could then never be ended. kill(2) finds zombies too.
		if errors.Is(c.kernel.kill(c.id.PID, 0), syscall.ESRCH) {
			return unknownExit, false, syscall.ECHILD
		}
	case c.id.Start != 0 && p.start != c.id.Start:
		return unknownExit, false, syscall.ECHILD
	case p.zombie && p.status != statusTooLarge:
		return exitStatus(p.status), true, nil
	case p.zombie:
		if noted := c.noted.Load(); noted != nil {
			return *noted, true, nil
		}
		return unknownExit, true, nil
	}
	return unknownExit, false, nil
}

func (c *xnuChild) running() bool {
	_, exited, err := c.peek()
	return !exited && err == nil
}

// awaitExit takes NOTE_EXIT and ESRCH alike as a hint to start polling: both
// come before the child is waitable. So does any other error, at the cost of
// polling for longer.
func (c *xnuChild) awaitExit() {
	if status, err := c.kernel.awaitNoteExit(c.id.PID, c.running); err == nil {
		c.noted.Store(new(exitStatus(status)))
	}
	for pause := firstPoll; c.running(); pause = min(2*pause, lastPoll) {
		time.Sleep(pause)
	}
}

func (c *xnuChild) identity() identity               { return c.id }
func (c *xnuChild) wait4() (ExitStatus, bool, error) { return wait4(c.id.PID) }
func (c *xnuChild) signalGroup(s sig) error          { return c.kernel.kill(-c.id.PID, s.number()) }
func (c *xnuChild) signal(s sig) error               { return c.kernel.kill(c.id.PID, s.number()) }
func (c *xnuChild) close()                           {}
