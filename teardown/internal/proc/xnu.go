//go:build darwin || linux

package proc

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

// XNUCalls are macOS's system calls, with their quirks.
type XNUCalls interface {
	// Procs is sysctl kern.proc.all, and proc is kern.proc.pid. Both see zombies.
	Procs() ([]XNUProc, error)
	Proc(pid int) (XNUProc, error)
	// Session is getsid(2), to which an exiting process is ESRCH.
	Session(pid int) (int, error)
	// ProcArgs is sysctl kern.procargs2. It answers EINVAL for another user's
	// process and for one that is gone, and omits the environment of one that
	// System Integrity Protection covers.
	ProcArgs(pid int) ([]byte, error)
	// AwaitNoteExit attaches EVFILT_PROC, and blocks until NOTE_EXIT if still
	// then returns true. An exiting process is ESRCH.
	AwaitNoteExit(pid int, still func() bool) (unix.WaitStatus, error)
	// Kill is kill(2), to which a group of zombies is EPERM.
	Kill(pid int, s syscall.Signal) error
}

// XNUProc is a kinfo_proc.
type XNUProc struct {
	PID, Parent, Group int
	Start              uint64 // microseconds since 1970
	Name               string
	Exiting, Zombie    bool
	Status             unix.WaitStatus // a zombie's, or statusTooLarge
}

// statusTooLarge is what kinfo_proc has for an exit(3) argument outside 0 to 255.
const statusTooLarge = 0xffff

func (p XNUProc) identity() Identity { return Identity{PID: p.PID, Start: p.Start} }

type XNU struct{ XNUCalls }

// List lists twice, since nothing else tells whether a process was born meanwhile.
func (k XNU) List() (all []Entry, settled bool, err error) {
	for range 2 {
		procs, err := k.Procs()
		if err != nil {
			return nil, false, err
		}
		now := make([]Entry, 0, len(procs))
		for _, p := range procs {
			if p.PID > 0 { // 0 is the kernel, and to getsid it is the caller
				now = append(now, Entry{PID: p.PID, Serial: p.Start})
			}
		}
		all, settled = now, slices.Equal(all, now)
	}
	return all, settled, nil
}

func (k XNU) Inspect(pid int) (Info, error) {
	p, err := k.Proc(pid)
	if err != nil {
		return Info{}, err
	}
	info := Info{Parent: p.Parent, Group: p.Group, Start: p.Start, Name: p.Name, Dead: p.Zombie}
	if !p.Zombie {
		info.Session, err = k.Session(pid)
	}
	return info, err
}

func (k XNU) Markers(pid int) ([]Marker, error) {
	for pause := FirstPoll; ; pause *= 2 {
		args, err := k.ProcArgs(pid)
		if err == nil {
			return ParseMarkers(xnuEnviron(args)), nil
		}
		if !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EIO) {
			return nil, err
		}
		switch p, err := k.Proc(pid); {
		case err != nil:
			return nil, err
		case p.Exiting || p.Zombie:
			return nil, syscall.ESRCH
		case pause > 2*LastPoll || k.Kill(pid, 0) != nil:
			return nil, syscall.EPERM
		}
		time.Sleep(pause) // it is our user's, so it may be inside an exec
	}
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
func (k XNU) again(id Identity) (XNUProc, error) {
	p, err := k.Proc(id.PID)
	if err == nil && !p.identity().Same(id) {
		return XNUProc{}, syscall.ESRCH
	}
	return p, err
}

// xnuHandle checks the start time before each signal. With no pidfd, the PID
// could be reaped and handed out again between those two system calls.
type xnuHandle struct {
	kernel XNU
	id     Identity
	closed atomic.Bool
}

func (k XNU) Open(pid int) (Handle, error) {
	p, err := k.Proc(pid)
	if err != nil {
		return nil, err
	}
	return &xnuHandle{kernel: k, id: p.identity()}, nil
}

// check returns nil only if the process is known to run.
func (h *xnuHandle) check() error {
	p, err := h.kernel.again(h.id)
	if h.closed.Load() || p.Zombie {
		return syscall.ESRCH
	}
	return err
}

func (h *xnuHandle) Signal(s Signal) error {
	if err := h.check(); err != nil {
		return err
	}
	return h.kernel.Kill(h.id.PID, s.number())
}

func (h *xnuHandle) Identity() Identity { return h.id }
func (h *xnuHandle) Gone() bool         { return errors.Is(h.check(), syscall.ESRCH) }
func (h *xnuHandle) Close()             { h.closed.Store(true) }

// xnuChild peeks with sysctl, because wait4 here ignores WNOWAIT and reaps.
type xnuChild struct {
	reapedUsage
	kernel XNU
	id     Identity               // Start is 0 if it could not be read
	noted  atomic.Pointer[Status] // what came with NOTE_EXIT
}

func (k XNU) Spawn(l Spec) (*Guard, error) {
	pid, err := forkExec(l)
	if err != nil {
		return nil, err
	}
	c := &xnuChild{kernel: k, id: Identity{PID: pid}}
	if p, err := k.Proc(pid); err == nil {
		c.id = p.identity()
	}
	return NewGuard(c), nil
}

func (c *xnuChild) Peek() (Status, bool, error) {
	p, err := c.kernel.Proc(c.id.PID)
	switch {
	case err != nil:
		// A failed sysctl must not mark a live child as exited: it
		// could then never be ended. kill(2) finds zombies too.
		if errors.Is(c.kernel.Kill(c.id.PID, 0), syscall.ESRCH) {
			return UnknownStatus, false, syscall.ECHILD
		}
	case c.id.Start != 0 && p.Start != c.id.Start:
		return UnknownStatus, false, syscall.ECHILD
	case p.Zombie && p.Status != statusTooLarge:
		return exitStatus(p.Status), true, nil
	case p.Zombie:
		if noted := c.noted.Load(); noted != nil {
			return *noted, true, nil
		}
		return UnknownStatus, true, nil
	}
	return UnknownStatus, false, nil
}

func (c *xnuChild) running() bool {
	_, exited, err := c.Peek()
	return !exited && err == nil
}

// AwaitExit takes NOTE_EXIT and ESRCH alike as a hint to start polling: both
// come before the child is waitable. So does any other error, at the cost of
// polling for longer.
func (c *xnuChild) AwaitExit() {
	if status, err := c.kernel.AwaitNoteExit(c.id.PID, c.running); err == nil {
		c.noted.Store(new(exitStatus(status)))
	}
	for pause := FirstPoll; c.running(); pause = min(2*pause, LastPoll) {
		time.Sleep(pause)
	}
}

func (c *xnuChild) Identity() Identity           { return c.id }
func (c *xnuChild) Wait4() (Status, bool, error) { return c.wait4(c.id.PID) }
func (c *xnuChild) SignalGroup(s Signal) error   { return c.kernel.Kill(-c.id.PID, s.number()) }
func (c *xnuChild) Signal(s Signal) error        { return c.kernel.Kill(c.id.PID, s.number()) }
func (c *xnuChild) Close()                       {}
