// Package passthrough runs a process tree on this process's standard streams, and
// notices when whoever is at their other end has gone.
//
// The tree writes straight to our output and standard error. Its input is copied
// through a pipe, because the first step of a teardown is to close it.
package passthrough

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/acpdrive/acpdrive/internal/pipe"
	"github.com/acpdrive/acpdrive/teardown"
)

var (
	errInputClosed = errors.New("the input closed")
	errOutputGone  = errors.New("the output is gone")
)

// A Process is a tree on our streams. Its goroutines may stay blocked on those
// streams, so a program starts one Process and exits after it.
type Process struct {
	*teardown.Process
	log   *slog.Logger
	grace time.Duration
	fed   chan error // gets one value when the input has ended
}

// Start starts cmd, whose streams and Hangup it replaces. opts must have a Logger.
func Start(cmd teardown.Command, opts teardown.Options) (*Process, error) {
	input, childInput, err := pipe.NewInput()
	if err != nil {
		return nil, err
	}
	defer childInput.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childInput, os.Stdout, os.Stderr
	cmd.Hangup = func() { _ = input.Close() }
	tree, err := teardown.Start(cmd, &opts)
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	p := &Process{Process: tree, log: opts.Logger, grace: cmp.Or(opts.ExitGrace, 3*time.Second), fed: make(chan error, 1)}
	go func() { p.fed <- feed(input, os.Stdin) }()
	return p, nil
}

// feed reads from to its end. A command may close its input and go on working, so
// a failed write ends nothing.
func feed(to io.Writer, from io.Reader) error {
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if n > 0 {
			_, _ = to.Write(buf[:n])
		}
		if err != nil {
			return err
		}
	}
}

// Wait returns when it is time to call Stop, with the reason. That is nil if the
// teardown began without us: the command exited, passed a limit or lost its keeper.
func (p *Process) Wait(ctx context.Context) error {
	inputClosed, outputGone := hungUp(os.Stdin, true), hungUp(os.Stdout, false)
	var stalled <-chan time.Time
	for {
		select {
		case <-p.Exited():
			return nil
		case <-p.Done(): // a limit ended the tree, but not its leader
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-outputGone:
			return errOutputGone
		case err := <-p.fed:
			if errors.Is(err, io.EOF) {
				return errInputClosed
			}
			p.log.Warn("cannot read the input", "error", err)
			return fmt.Errorf("%w: %w", errInputClosed, err)
		case <-inputClosed: // feed gets that far only if the command reads
			inputClosed, stalled = nil, time.After(p.grace)
		case <-stalled:
			p.log.Warn("the input closed, and the command did not read the rest of it in time")
			return errInputClosed
		}
	}
}

// ExitCode returns the status as a shell gives it, and false if it is unknown.
func ExitCode(status teardown.ExitStatus) (int, bool) {
	if number := signalNumber(status.Signal); number > 0 {
		return 128 + number, true
	}
	return status.Code, status.Code != -1
}
