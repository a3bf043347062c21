package stdio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/internal/child"
	"github.com/acpdrive/acpdrive/internal/lines"
	"github.com/acpdrive/acpdrive/internal/pipe"
	"github.com/acpdrive/acpdrive/teardown"
)

// stderrWait bounds the wait for an Options.Stderr that is not keeping up.
const stderrWait = time.Second

// A Process is like a [Stream] over a child's standard input and output.
//
// ReadMessage returns every line that the child wrote before it exited and
// then io.EOF, even while other processes hold the pipe open. It also returns
// io.EOF if a live child closes its output: ask Tree which it was. Standard
// error is always drained.
type Process struct {
	framing
	started
	tree     *teardown.Process
	caughtUp chan struct{} // the child's own standard error has been read
	released chan struct{} // the pipes are closed
}

type started = child.Holder

// Start runs cmd as [teardown.Start] does, on pipes of its own: cmd's Stdin,
// Stdout, Stderr and Hangup are replaced. The pipes are released when teardown
// is over, whether Shutdown or the child's exit began it.
func Start(cmd teardown.Command, stop *teardown.Options, opts *Options) (*Process, error) {
	stdin, childIn, errIn := pipe.NewInput()
	stdout, childOut, errOut := pipe.NewOutput()
	stderr, childErr, errErr := pipe.NewOutput()
	defer closeFiles(childIn, childOut, childErr)
	release := func() {
		closeFiles(stdin)
		for _, o := range []*pipe.Output{stdout, stderr} {
			if o != nil {
				_ = o.Close()
			}
		}
	}
	for _, err := range []error{errIn, errOut, errErr} {
		if err != nil {
			release()
			return nil, fmt.Errorf("start %q: %w", cmd.Path, pipeError(err))
		}
	}

	c, stop := child.New(cmd, *cmp.Or(stop, &teardown.Options{}), cmp.Or(opts, &Options{}).Stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr
	cmd.Hangup = func() { closeFiles(stdin) }
	tree, err := teardown.Start(cmd, stop)
	if err != nil {
		release()
		return nil, err
	}
	p := &Process{
		framing:  frame(stdout, stdin, opts),
		tree:     tree,
		started:  child.Hold(c),
		caughtUp: make(chan struct{}),
		released: make(chan struct{}),
	}
	go p.drainStderr(stderr)
	go func() {
		<-tree.Exited()
		closeFiles(stdin) // survivors that share it see the end too
		stdout.Cut()
		stderr.Cut()
		<-tree.Done()
		release()
		close(p.released)
	}()
	return p, nil
}

func pipeError(err error) error {
	if errors.Is(err, syscall.EMFILE) {
		return fmt.Errorf("%w: raise the limit on open files (ulimit -n) or run fewer processes at once", err)
	}
	return err
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // nil and closed files are harmless
	}
}

func (p *Process) drainStderr(stderr *pipe.Output) {
	buf := make([]byte, 256) // every idle agent holds it
	_, _ = io.CopyBuffer(child.Of(p), stderr, buf)
	close(p.caughtUp)
	stderr.Drain(child.Of(p), buf)
}

// ReadMessage is as [Stream.ReadMessage].
func (p *Process) ReadMessage() ([]byte, error) { return lines.Of(p).ReadMessage() }

// WriteMessage is as [Stream.WriteMessage].
func (p *Process) WriteMessage(ctx context.Context, msg []byte) error {
	return lines.Of(p).WriteMessage(ctx, msg)
}

// Tree returns the child as teardown owns it, for its PID, exit and report.
func (p *Process) Tree() *teardown.Process { return p.tree }

// Stderr returns the end of the child's standard error, at most 4 KiB. Once
// the child has exited, that includes its last words.
func (p *Process) Stderr() string {
	select {
	case <-p.tree.Exited():
		p.awaitStderr()
	default:
	}
	return child.Of(p).Stderr()
}

func (p *Process) awaitStderr() {
	late := time.After(stderrWait)
	for _, step := range []<-chan struct{}{p.caughtUp, child.Of(p).Replayed()} {
		if step == nil {
			continue
		}
		select {
		case <-step:
		case <-late:
			return
		}
	}
}

// Shutdown closes the child's input and ends it and all that it started, as
// [teardown.Process.Stop] does. Lines written before the exit can still be
// read afterwards.
func (p *Process) Shutdown(ctx context.Context) error {
	_, err := p.tree.Stop(ctx)
	select {
	case <-p.tree.Exited():
		<-p.released
		p.awaitStderr()
	default: // it could not be ended; its pipes go when it does
	}
	return err
}
