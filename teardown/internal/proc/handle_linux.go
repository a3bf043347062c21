package proc

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// havePidfds reports whether pidfds can be opened, signalled and waited on.
func havePidfds() bool {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		// A shortage says nothing about the kernel, and will pass.
		return IsShortage(err)
	}
	defer unix.Close(fd)
	err = unix.Waitid(unix.P_PIDFD, fd, nil, unix.WEXITED|unix.WNOHANG, nil)
	return errors.Is(err, unix.ECHILD) && unix.PidfdSendSignal(fd, 0, nil, 0) == nil
}

// linuxHandle is a pidfd. Without one it checks the start time before each
// signal, which leaves a small window.
type linuxHandle struct {
	kernel Linux
	id     Identity

	mu     sync.Mutex
	fd     int // or -1
	closed bool
}

// Open needs /proc only where a pidfd does not identify its process.
func (k Linux) Open(pid int) (Handle, error) {
	h := &linuxHandle{kernel: k, id: Identity{PID: pid}, fd: -1}
	if k.Pidfds() {
		fd, err := unix.PidfdOpen(pid, 0)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
			err = unix.ESRCH // the number is now a thread's, or only a group's
		}
		if err != nil {
			return nil, os.NewSyscallError("pidfd_open", err)
		}
		h.fd, h.id.Unique = fd, pidfsInode(fd)
	} else if errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) {
		return nil, unix.ESRCH // /proc would answer for a thread too
	}
	info, err := k.inspectChecked(pid)
	if err != nil && (h.id.Unique == 0 || errors.Is(err, unix.ESRCH)) {
		h.Close()
		return nil, err
	}
	h.id.Start = info.Start
	return h, nil
}

// inspectChecked is Inspect for a caller that has not called checkProc.
func (k Linux) inspectChecked(pid int) (Info, error) {
	if err := checkProc(); err != nil {
		return Info{}, err
	}
	return k.Inspect(pid)
}

// pidfsInode returns the number that Linux 6.9 and later give to no other
// process, or 0.
func pidfsInode(pidfd int) uint64 {
	var mount unix.Statfs_t
	var st unix.Stat_t
	if unix.Fstatfs(pidfd, &mount) != nil || mount.Type != unix.PID_FS_MAGIC || unix.Fstat(pidfd, &st) != nil {
		return 0
	}
	return st.Ino
}

// pidfdExited reports whether all threads of the process have exited.
func pidfdExited(pidfd int) bool {
	fds := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}
	err := retryEINTR(func() error {
		_, err := unix.Poll(fds, 0)
		return err
	})
	return err == nil && fds[0].Revents != 0
}

func (h *linuxHandle) Identity() Identity { return h.id }

func (h *linuxHandle) Signal(s Signal) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch err := h.check(); {
	case err != nil:
		return err
	case h.fd >= 0:
		return unix.PidfdSendSignal(h.fd, s.number(), nil, 0)
	}
	return unix.Kill(h.id.PID, s.number())
}

func (h *linuxHandle) Gone() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return errors.Is(h.check(), unix.ESRCH)
}

// check returns nil if the process is known to run, and ESRCH if it is known
// to have exited.
func (h *linuxHandle) check() error {
	if h.closed || h.fd >= 0 && pidfdExited(h.fd) {
		return unix.ESRCH
	}
	if h.fd >= 0 {
		return nil
	}
	info, err := h.kernel.Inspect(h.id.PID)
	if err == nil && (info.Dead || info.Start != h.id.Start) {
		return unix.ESRCH
	}
	return err
}

func (h *linuxHandle) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed && h.fd >= 0 {
		unix.Close(h.fd)
	}
	h.closed = true
}
