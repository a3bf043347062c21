package proc

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// darwinCalls implements xnuCalls, and decides nothing.
type darwinCalls struct{}

// Native returns this platform's Kernel.
func Native() Kernel { return XNU{darwinCalls{}} }

func ReadRealm() (Realm, error) {
	boot, err := unix.Sysctl("kern.bootsessionuuid")
	return Realm{Boot: boot}, os.NewSyscallError("sysctl kern.bootsessionuuid", err)
}

func (darwinCalls) Procs() ([]XNUProc, error) {
	kinfos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	procs := make([]XNUProc, len(kinfos))
	for i := range kinfos {
		procs[i] = fromKinfo(&kinfos[i])
	}
	return procs, os.NewSyscallError("sysctl kern.proc.all", err)
}

func (darwinCalls) Proc(pid int) (XNUProc, error) {
	kinfo, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if errors.Is(err, unix.EIO) { // x/sys's word for an empty answer
		err = unix.ESRCH
	}
	if err != nil {
		return XNUProc{}, os.NewSyscallError("sysctl kern.proc.pid", err)
	}
	return fromKinfo(kinfo), nil
}

func fromKinfo(k *unix.KinfoProc) XNUProc {
	const sZomb, pWExit = 5, 0x2000 // from <sys/proc.h>
	return XNUProc{
		PID:     int(k.Proc.P_pid),
		Parent:  int(k.Eproc.Ppid),
		Group:   int(k.Eproc.Pgid),
		Start:   uint64(k.Proc.P_starttime.Nano() / 1000),
		Name:    unix.ByteSliceToString(k.Proc.P_comm[:]),
		Exiting: k.Proc.P_flag&pWExit != 0,
		Zombie:  k.Proc.P_stat == sZomb,
		Status:  unix.WaitStatus(k.Proc.P_xstat),
	}
}

func (darwinCalls) Session(pid int) (int, error) {
	sid, err := unix.Getsid(pid)
	return sid, os.NewSyscallError("getsid", err)
}

func (darwinCalls) ProcArgs(pid int) ([]byte, error) {
	args, err := unix.SysctlRaw("kern.procargs2", pid)
	return args, os.NewSyscallError("sysctl kern.procargs2", err)
}

func (darwinCalls) AwaitNoteExit(pid int, still func() bool) (unix.WaitStatus, error) {
	queue, err := unix.Kqueue() // not inherited by children
	if err != nil {
		return 0, err
	}
	defer unix.Close(queue)
	events := []unix.Kevent_t{{
		Ident: uint64(pid), Filter: unix.EVFILT_PROC,
		Flags: unix.EV_ADD | unix.EV_ONESHOT, Fflags: unix.NOTE_EXIT | unix.NOTE_EXITSTATUS,
	}}
	// With no room for an event, a failure to attach comes back as the error.
	if _, err := unix.Kevent(queue, events, nil, nil); err != nil {
		return 0, err
	}
	if !still() {
		return 0, unix.ESRCH
	}
	err = retryEINTR(func() error {
		_, err := unix.Kevent(queue, nil, events, nil)
		return err
	})
	return unix.WaitStatus(events[0].Data & 0xffff), err
}

func (darwinCalls) Kill(pid int, s syscall.Signal) error { return unix.Kill(pid, s) }
