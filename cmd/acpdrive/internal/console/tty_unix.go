//go:build unix

package console

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

const terminalDevice = "/dev/tty"

func samePlace(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// inForeground reports false for a background job, which the kernel would stop
// for touching the keyboard.
func inForeground(tty *os.File) bool {
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || group == 0 || group == own
}

func enableSequences(*os.File) bool { return true }

// takeKeys has the terminal hand over each key unechoed. Ctrl-C and Ctrl-Z
// stay signals, so they work whatever this process is waiting for.
func takeKeys(tty *os.File, onResume func()) (restore func(), err error) {
	fd := int(tty.Fd())
	before, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	mode := *before
	mode.Lflag &^= unix.ICANON | unix.ECHO
	mode.Iflag &^= unix.ICRNL
	mode.Cc[unix.VMIN], mode.Cc[unix.VTIME] = 1, 0
	if err := unix.IoctlSetTermios(fd, setTermios, &mode); err != nil {
		return nil, err
	}
	// A shell puts its own mode back while a job is stopped.
	resumed, restored := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(resumed, unix.SIGCONT)
	go func() {
		defer close(restored)
		for range resumed {
			_ = unix.IoctlSetTermios(fd, setTermios, &mode)
			onResume()
		}
		_ = unix.IoctlSetTermios(fd, setTermios, before)
	}()
	return func() {
		signal.Stop(resumed)
		close(resumed)
		<-restored
	}, nil
}

// watchSize calls changed after each change of the terminal's size.
func watchSize(changed func()) (stop func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	go func() {
		for range resized {
			changed()
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
	}
}
