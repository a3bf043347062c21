//go:build unix

package passthrough

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// hungUp returns a channel that is closed once the other end of a pipe, a socket or
// a terminal has been closed. Nothing is read or written.
func hungUp(f *os.File, input bool) <-chan struct{} {
	var events int16 = unix.POLLHUP // Linux reports it unasked, and macOS does not
	if input && runtime.GOOS == "linux" {
		events |= 0x2000 // POLLRDHUP: a socket's peer has only shut down its writing, as Node does
	}
	fds, closed := []unix.PollFd{{Fd: int32(f.Fd()), Events: events}}, make(chan struct{})
	go func() {
		_, err := unix.Poll(fds, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(fds, -1)
		}
		if fds[0].Revents&(events|unix.POLLERR) != 0 {
			close(closed)
		}
	}()
	return closed
}

func signalNumber(name string) int {
	number := int(unix.SignalNum(name))
	_, _ = fmt.Sscanf(name, "signal %d", &number) // a real-time signal has no name
	return number
}
