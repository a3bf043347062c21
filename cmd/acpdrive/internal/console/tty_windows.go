package console

import (
	"os"

	"golang.org/x/sys/windows"
)

const terminalDevice = "CONIN$"

// samePlace does not ask os.SameFile, to which all pipes here are one file.
func samePlace(a, b *os.File) bool { return isTerminal(a) && isTerminal(b) }

func inForeground(*os.File) bool { return true }

func enableSequences(tty *os.File) bool {
	_, err := changeMode(tty, windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING, 0)
	return err == nil
}

// takeKeys has the console hand over each key unechoed. Ctrl-C stays a signal.
func takeKeys(tty *os.File, _ func()) (restore func(), err error) {
	return changeMode(tty, windows.ENABLE_VIRTUAL_TERMINAL_INPUT, windows.ENABLE_LINE_INPUT|windows.ENABLE_ECHO_INPUT)
}

func changeMode(tty *os.File, on, off uint32) (restore func(), err error) {
	handle := windows.Handle(tty.Fd())
	var before uint32
	if err := windows.GetConsoleMode(handle, &before); err != nil {
		return nil, err
	}
	return func() { _ = windows.SetConsoleMode(handle, before) }, windows.SetConsoleMode(handle, before&^off|on)
}

func discardInput(tty *os.File) error {
	return windows.FlushConsoleInputBuffer(windows.Handle(tty.Fd()))
}

// watchSize does nothing here, so a new size takes effect at the next redraw.
func watchSize(func()) (stop func()) { return func() {} }
