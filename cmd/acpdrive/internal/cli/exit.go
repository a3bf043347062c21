package cli

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

const (
	exitFailure    = 1
	exitUsage      = 2
	exitStopped    = 3
	exitAuth       = 4
	exitLimit      = 5
	exitRefused    = 6
	exitTimeout    = 124
	exitSignal     = 128 // plus the signal's number, as shells have it
	exitClosedPipe = exitSignal + int(syscall.SIGPIPE)
)

// errCleanUp marks an error that is worth telling even after a signal.
var errCleanUp = errors.New("at the end of the run")

// A codedError is an error that knows the status to exit with.
type codedError struct {
	code int
	error
}

func (e *codedError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return &codedError{exitUsage, fmt.Errorf(format, args...)}
}

func exitCode(err error) int {
	if coded, ok := errors.AsType[*codedError](err); ok {
		return coded.code
	}
	_, limited := errors.AsType[*teardown.LimitError](err)
	switch _, timeout := errors.AsType[*driver.TimeoutError](err); {
	case err == nil:
		return 0
	case limited:
		return exitLimit
	case timeout:
		return exitTimeout
	case errors.Is(err, acp.ErrAuthRequired):
		return exitAuth
	}
	return exitFailure
}

// stdoutError tells a reader that has had enough, as head does, from a failure.
func stdoutError(err error) error {
	const brokenPipe, pipeClosing = syscall.Errno(109), syscall.Errno(232) // on Windows
	if errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, pipeClosing)) {
		return &codedError{exitClosedPipe, err}
	}
	return err
}
