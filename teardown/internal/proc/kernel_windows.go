package proc

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"
)

// killedCode is the exit code of a process that we end: a shell's for SIGKILL.
const killedCode = 128 + 9

// windowsKernel serves Reap. A tree that we own is a job, and needs no scan.
type windowsKernel struct{}

// Native returns this platform's Kernel.
func Native() Kernel { return windowsKernel{} }

// ReadRealm is the same on every boot. A start time here is a date, so an
// identity from another boot matches nothing anyway.
func ReadRealm() (Realm, error) { return Realm{Boot: "windows"}, nil }

func Explain(err error) error { return err }

func (windowsKernel) List() (all []Entry, settled bool, err error) {
	for size := 1024; ; size *= 2 {
		pids := make([]uint32, size)
		var bytes uint32
		if err := windows.EnumProcesses(pids, &bytes); err != nil {
			return nil, false, os.NewSyscallError("EnumProcesses", err)
		}
		if n := int(bytes / 4); n < size {
			for _, pid := range pids[:n] {
				all = append(all, Entry{PID: int(pid)})
			}
			return all, true, nil
		}
	}
}

// Inspect names no parent. Windows keeps a dead parent's PID in its children,
// so descent by that number would take strangers for ours.
func (windowsKernel) Inspect(pid int) (Info, error) {
	h, err := openWindowsHandle(pid)
	if err != nil {
		return Info{}, err
	}
	defer h.Close()
	return Info{Start: h.id.Start, Name: h.name(), Dead: h.Gone()}, nil
}

// Markers finds none. A job's members end with its owner, so there are no
// survivors to recognise.
func (windowsKernel) Markers(int) ([]Marker, error) { return nil, nil }

func (windowsKernel) Open(pid int) (Handle, error) {
	h, err := openWindowsHandle(pid)
	if err != nil {
		return nil, err
	}
	return h, nil
}

// windowsHandle keeps its PID from being reused for as long as it is open.
type windowsHandle struct {
	id Identity

	mu      sync.Mutex
	process windows.Handle // 0 once closed
}

// openWindowsHandle asks for the least access, which most processes grant.
func openWindowsHandle(pid int) (*windowsHandle, error) {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil, syscall.ESRCH
	}
	if err != nil {
		return nil, os.NewSyscallError("OpenProcess", err)
	}
	id, err := identifyProcess(process, pid)
	if err != nil {
		_ = windows.CloseHandle(process)
		return nil, err
	}
	return &windowsHandle{id: id, process: process}, nil
}

func identifyProcess(process windows.Handle, pid int) (Identity, error) {
	var created, exited, inKernel, inUser windows.Filetime
	err := windows.GetProcessTimes(process, &created, &exited, &inKernel, &inUser)
	start := uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)
	return Identity{PID: pid, Start: start}, os.NewSyscallError("GetProcessTimes", err)
}

func hasExited(process windows.Handle) bool {
	event, err := windows.WaitForSingleObject(process, 0)
	return err == nil && event == windows.WAIT_OBJECT_0
}

// name is for the goroutine that opened the handle.
func (h *windowsHandle) name() string {
	var path [1024]uint16
	size := uint32(len(path))
	if windows.QueryFullProcessImageName(h.process, 0, &path[0], &size) != nil {
		return ""
	}
	return filepath.Base(windows.UTF16ToString(path[:size]))
}

func (h *windowsHandle) Identity() Identity { return h.id }

func (h *windowsHandle) Signal(s Signal) error {
	if s != Kill {
		return errors.ErrUnsupported
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == 0 || hasExited(h.process) {
		return syscall.ESRCH
	}
	process, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(h.id.PID))
	if err != nil {
		return os.NewSyscallError("OpenProcess", err)
	}
	defer func() { _ = windows.CloseHandle(process) }()
	return os.NewSyscallError("TerminateProcess", windows.TerminateProcess(process, killedCode))
}

func (h *windowsHandle) Gone() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process == 0 || hasExited(h.process)
}

func (h *windowsHandle) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process != 0 {
		_ = windows.CloseHandle(h.process)
		h.process = 0
	}
}
