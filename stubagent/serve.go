package stubagent

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Options let the caller of [Serve] watch the stub. Any hook may be nil.
type Options struct {
	// Stderr takes what the stub writes to standard error, one write at a
	// time. Nil discards it.
	Stderr io.Writer
	// OnReceive gets each frame from the client, in order, before the stub acts
	// on it. It may keep the frame.
	OnReceive func(frame []byte)
	// OnMark is called at each [Mark] and [Pause], perhaps concurrently.
	OnMark func(name string)
	// OnPause is called at each [Pause], after OnMark. The pause lasts until
	// OnPause returns, which it must do when ctx ends.
	OnPause func(ctx context.Context, name string)

	// startChild is set by Main: only a process can have children.
	startChild func(Child) (pid int, err error)
}

// An ExitError says that a step ended the stub with a status other than 0.
type ExitError struct {
	Status int

	killed bool
}

func (e *ExitError) Error() string { return fmt.Sprint("stub exited with status ", e.Status) }

// Serve plays a scenario to the client at the other end of in and out, and
// works under [testing/synctest]. Options may be nil.
//
// It returns:
//   - nil, when the input has ended or the stub exits with status 0;
//   - an [*ExitError], when the stub exits with another status;
//   - the cause of ctx, when ctx ends;
//   - another error, for a bad scenario, a step or a Store that failed, or a
//     client that departed from a replay.
//
// Like a process that dies, Serve does not wait for a Read or Write that is
// blocked. Close both streams afterwards to release its last goroutines.
func Serve(ctx context.Context, in io.Reader, out io.Writer, scenario Scenario, options *Options) error {
	scenario, err := scenario.checked()
	if err != nil {
		return err
	}
	if options == nil {
		options = &Options{}
	}
	c := newConn(ctx, in, out, *options)
	go func() {
		var err error
		if scenario.Replay != "" {
			err = replay(c, scenario)
		} else {
			err = newAgent(c, scenario).serve()
		}
		c.fail(err)
		c.stop(&ExitError{})
	}()
	<-c.life.Done()
	err = context.Cause(c.life)
	if exit, ok := errors.AsType[*ExitError](err); ok && exit.Status == 0 {
		return nil
	}
	return err
}

// fail ends the stub with err, unless err only says that some steps stopped early.
func (c *conn) fail(err error) {
	if err != nil && !errors.Is(err, errInterrupted) && !errors.Is(err, errAbandoned) {
		c.stop(err)
	}
}
