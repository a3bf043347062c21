package cli

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// peekPipe reports whether a pipe holds data, and whether a read would wait for some.
func peekPipe(pipe *os.File) (holdsData, wouldWait bool) {
	var n uint32
	ok, _, _ := peekNamedPipe.Call(pipe.Fd(), 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0) // fails if it is empty and has no writer
	return n > 0, ok != 0 && n == 0
}
