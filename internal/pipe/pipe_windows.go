package pipe

import (
	"crypto/rand"
	"io"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// open makes a named pipe, because an anonymous one takes no deadline. Only
// the host's end is overlapped: programs expect blocking standard handles.
func open(d direction) (host, child *os.File, err error) {
	name := `\\.\pipe\acpdrive-` + rand.Text()
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return nil, nil, err
	}
	var flow, access uint32 = windows.PIPE_ACCESS_OUTBOUND, windows.GENERIC_READ | windows.FILE_WRITE_ATTRIBUTES
	if d == fromChild {
		flow, access = windows.PIPE_ACCESS_INBOUND, windows.GENERIC_WRITE|windows.FILE_READ_ATTRIBUTES
	}
	const size = 64 << 10
	ours, err := windows.CreateNamedPipe(wide, flow|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, 1, size, size, 0, nil)
	if err != nil {
		return nil, nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	theirs, err := windows.CreateFile(wide, access, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		_ = windows.CloseHandle(ours)
		return nil, nil, os.NewSyscallError("CreateFile", err)
	}
	return os.NewFile(uintptr(ours), name), os.NewFile(uintptr(theirs), name), nil
}

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// pending returns what f holds, without waiting for more.
func pending(f *os.File) (held []byte) {
	_ = f.SetReadDeadline(time.Time{})
	defer func() { _ = f.SetReadDeadline(time.Unix(1, 0)) }()
	for n := available(f); n > 0 && len(held) < maxPending; n = available(f) {
		buf := make([]byte, min(n, maxPending))
		n, err := f.Read(buf)
		held = append(held, buf[:n]...)
		if err != nil {
			break
		}
	}
	return held
}

// available returns how many bytes can be read from f at once.
func available(f *os.File) int {
	var n uint32
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, _ = peekNamedPipe.Call(fd, 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0) // a failure leaves 0
		})
	}
	return int(n)
}

// TryWriter returns nil: Windows has no write that gives up instead of waiting.
func TryWriter(io.Writer) func([]byte) int { return nil }
