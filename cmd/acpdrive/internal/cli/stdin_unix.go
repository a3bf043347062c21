//go:build unix

package cli

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// bytesWaiting returns how much could be read from a pipe without waiting.
func bytesWaiting(pipe *os.File) int {
	fionread := uint(0x4004667f) // FIONREAD, which x/sys does not name, as the BSDs and macOS have it
	if runtime.GOOS == "linux" {
		fionread = 0x541b
	}
	n, _ := unix.IoctlGetInt(int(pipe.Fd()), fionread) // 0 on an error
	return n
}
