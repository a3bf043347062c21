package terminal

import (
	"context"
	"io"
	"math"

	"github.com/acpdrive/acpdrive/internal/pipe"
	"github.com/acpdrive/acpdrive/internal/tail"
	"github.com/acpdrive/acpdrive/teardown"
)

// A Terminal is one command and its output. It is safe for concurrent use.
type Terminal struct {
	tree     *teardown.Process
	output   tail.Buffer
	exited   chan struct{}
	released chan struct{} // the pipe is closed
}

// Start runs cmd with one pipe as its output and its standard error, which
// keeps the two in order, and keeps the last limit bytes. What the command
// leaves in the background runs until Stop, which must be called.
func Start(cmd teardown.Command, opts *teardown.Options, limit int) (*Terminal, error) {
	cmd, err := adaptToShell(cmd)
	if err != nil {
		return nil, err
	}
	out, child, err := pipe.NewOutput()
	if err != nil {
		return nil, err
	}
	defer child.Close()
	cmd.Stdout, cmd.Stderr, cmd.Linger = child, child, true
	tree, err := teardown.Start(cmd, opts)
	if err != nil {
		_ = out.Close()
		return nil, err
	}
	t := &Terminal{tree: tree, output: tail.Buffer{Limit: min(limit, math.MaxInt/2)}, exited: make(chan struct{}), released: make(chan struct{})}
	go func() {
		buf := make([]byte, 16<<10)
		_, _ = io.CopyBuffer(&t.output, out, buf)
		<-tree.Exited() // it may have closed its output and run on
		close(t.exited)
		out.Drain(&t.output, buf)
		close(t.released)
	}()
	go func() {
		<-tree.Exited()
		out.Cut()
		<-tree.Done()
		_ = out.Close()
	}()
	return t, nil
}

// Exited is closed once the command has exited and all that it wrote has been
// read, even if its children hold the pipe.
func (t *Terminal) Exited() <-chan struct{} { return t.exited }

// ExitStatus returns how the command ended, or nil until Exited is closed.
func (t *Terminal) ExitStatus() *teardown.ExitStatus {
	select {
	case <-t.exited:
		return new(t.tree.ExitStatus())
	default:
		return nil
	}
}

// Output returns the kept output as valid UTF-8, whether earlier output was
// dropped, and the exit status. With a status, the command's output is whole.
func (t *Terminal) Output() (text string, truncated bool, exit *teardown.ExitStatus) {
	exit = t.ExitStatus()
	text, truncated = t.output.Text(exit != nil)
	return text, truncated, exit
}

// Size returns how many bytes of output are kept.
func (t *Terminal) Size() int { return t.output.Size() }

// Empty reports whether the command's tree was seen to have no process left.
func (t *Terminal) Empty() bool {
	members, err := t.tree.Members()
	return len(members) == 0 && err == nil
}

// Stop is [teardown.Process.Stop], after which the pipe is closed too.
func (t *Terminal) Stop(ctx context.Context) (teardown.Report, error) {
	report, err := t.tree.Stop(ctx)
	select {
	case <-t.tree.Exited():
		<-t.released
	default: // it could not be ended; its pipe goes when it does
	}
	return report, err
}
