//go:build unix

package cli

import (
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// bytesWaiting returns how much could be read from a pipe without waiting.
func bytesWaiting(pipe *os.File) int {
	fionread := uint(0x4004667f) // FIONREAD, which x/sys does not name, as macOS, the BSDs and PowerPC have it
	if runtime.GOOS == "linux" && !strings.HasPrefix(runtime.GOARCH, "ppc") {
		fionread = 0x541b
	}
	n, _ := unix.IoctlGetInt(int(pipe.Fd()), fionread) // 0 on an error
	return n
}
