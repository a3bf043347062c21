package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

var errInterrupted = &codedError{exitSignal + int(syscall.SIGINT), errors.New("interrupted")}

var signalErrors = map[os.Signal]error{
	syscall.SIGINT:  errInterrupted,
	syscall.SIGTERM: &codedError{exitSignal + int(syscall.SIGTERM), errors.New("terminated")},
	syscall.SIGHUP:  &codedError{exitSignal + int(syscall.SIGHUP), errors.New("hung up")},
	syscall.SIGQUIT: &codedError{exitSignal + int(syscall.SIGQUIT), errors.New("quit")},
}

// signals turns the process's signals into contexts.
type signals struct {
	// ctx ends at the first signal, or when stdout fails: work is to be
	// cancelled and agents ended. Its cause decides the exit code.
	ctx   context.Context
	leave context.CancelCauseFunc
	// killCtx ends at the second signal, or at SIGQUIT: agents are to be killed.
	killCtx context.Context
	kill    context.CancelFunc
	// interrupts, while set, is offered SIGINT in place of all that.
	interrupts atomic.Pointer[chan struct{}]
}

// catchSignals lasts as long as the process.
func catchSignals() *signals {
	s := &signals{}
	s.ctx, s.leave = context.WithCancelCause(context.Background())
	s.killCtx, s.kill = context.WithCancel(context.Background())

	// Caught, SIGPIPE becomes an error of the write. Ignored, it would be
	// ignored in the agent too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	caught := make(chan os.Signal, 4)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
	go func() {
		for sig := range caught {
			switch {
			case sig == syscall.SIGQUIT: // left to the runtime, it would leave the terminal without echo
				s.leave(signalErrors[sig])
				s.kill()
			case s.ctx.Err() != nil && sig != syscall.SIGHUP: // a closing terminal may send two
				s.kill()
			case sig != syscall.SIGINT || !s.divert():
				s.leave(signalErrors[sig])
			}
		}
	}()
	return s
}

// divert reports false if nobody wants SIGINT, or has yet to take the last one.
func (s *signals) divert() bool {
	if interrupts := s.interrupts.Load(); interrupts != nil {
		select {
		case *interrupts <- struct{}{}:
			return true
		default:
		}
	}
	return false
}

// untilDone abandons a read that outlasts ctx, as one of a pipe may.
func untilDone[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
