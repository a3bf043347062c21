//go:build unix

package cli

import (
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// peekPipe reports whether a pipe or socket holds data, and whether a read would wait for some.
func peekPipe(pipe *os.File) (holdsData, wouldWait bool) {
	fd := pipe.Fd()
	// One that is empty and has no writer is ready: a read would return at once.
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	fionread := uint(0x4004667f) // FIONREAD, which x/sys does not name, as macOS, the BSDs and PowerPC have it
	if runtime.GOOS == "linux" && !strings.HasPrefix(runtime.GOARCH, "ppc") {
		fionread = 0x541b
	}
	n, _ := unix.IoctlGetInt(int(fd), fionread) // 0 on an error
	return n > 0, err != nil || ready == 0
}
