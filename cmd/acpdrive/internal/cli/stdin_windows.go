package cli

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// bytesWaiting returns how much could be read from a pipe without waiting.
func bytesWaiting(pipe *os.File) int {
	var n uint32 // stays 0 on an error
	_, _, _ = peekNamedPipe.Call(pipe.Fd(), 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0)
	return int(n)
}
