//go:build unix

package pipe

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func open(d direction) (host, child *os.File, err error) {
	r, w, err := os.Pipe()
	if d == fromChild {
		return r, w, err
	}
	return w, r, err
}

// pending returns what f holds, without waiting for more.
func pending(f *os.File) (held []byte) {
	raw, err := f.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) {
		var buf [1024]byte
		for len(held) < maxPending {
			n, err := unix.Read(int(fd), buf[:])
			if err == unix.EINTR {
				continue
			}
			if n <= 0 {
				return
			}
			held = append(held, buf[:n]...)
		}
	})
	return held
}

// TryWriter returns a function that writes as much as w takes without waiting and
// returns the count, or nil if w is not a non-blocking file. The function is
// for one goroutine at a time, and leaves errors for w.Write to report.
func TryWriter(w io.Writer) func([]byte) int {
	f, ok := w.(*os.File)
	if !ok {
		return nil
	}
	raw, err := f.SyscallConn()
	if err != nil {
		return nil
	}
	var flags int
	_ = raw.Control(func(fd uintptr) { flags, err = unix.FcntlInt(fd, unix.F_GETFL, 0) })
	if err != nil || flags&unix.O_NONBLOCK == 0 {
		return nil
	}
	var (
		data []byte
		n    int
	)
	once := func(fd uintptr) bool {
		n, _ = unix.Write(int(fd), data)
		return true
	}
	return func(p []byte) int {
		data, n = p, 0
		_ = raw.Write(once)
		data = nil
		return max(n, 0)
	}
}
