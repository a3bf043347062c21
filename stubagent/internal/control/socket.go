package control

import (
	"errors"
	"net"
	"path/filepath"
	"strings"
	"syscall"
)

// errNoUnixSockets is WSAEAFNOSUPPORT, from Wine and from Windows before 1803.
const errNoUnixSockets = syscall.Errno(10047)

const loopback = "127.0.0.1:"

// Listen opens the test's socket in dir, a private directory. The listener's
// address is what [Dial] takes. Where there are no Unix sockets it is on the
// loopback interface instead.
func Listen(dir string) (net.Listener, error) {
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if errors.Is(err, errNoUnixSockets) {
		return net.Listen("tcp", loopback+"0")
	}
	return listener, err
}

func dial(socket string) (net.Conn, error) {
	if strings.HasPrefix(socket, loopback) {
		return net.Dial("tcp", socket)
	}
	return net.Dial("unix", socket)
}

// HangUp tells the process at the other end of conn to exit. The connection stays
// open for reading, and ends when the process does.
func HangUp(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // fails only if the process has just ended
	}
}
