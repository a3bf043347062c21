package driver

import (
	"context"
	"time"

	"github.com/acpdrive/acpdrive/internal/lines"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// A Conn carries messages to and from an agent that [Start] did not run.
// [stdio.NewStream] makes one from any reader and writer.
type Conn interface {
	// ReadMessage returns the next JSON-RPC message, which need only stay
	// valid until the next call, or io.EOF. It is called by one goroutine.
	ReadMessage() ([]byte, error)
	// WriteMessage sends one message, and returns if ctx ends. It is called
	// by one goroutine at a time.
	WriteMessage(ctx context.Context, msg []byte) error
	// Shutdown ends the connection and a blocked ReadMessage. It is called
	// once; when ctx ends, it should stop being gentle.
	Shutdown(ctx context.Context) error
}

// A link is how an agent is reached: through a process that Start ran, or through
// the caller's Conn. Only this file tells the two apart.
type link struct {
	conn    Conn
	proc    *stdio.Process // conn, if that is a process
	cmd     *Command       // of proc
	started bool           // by Start
}

// An exit can follow the end of the agent's output, and is then given as its cause.
const (
	// exitLag is how long a process gets to begin its exit.
	exitLag = 300 * time.Millisecond
	// exitingLag is how long the news of an exit that has begun may take. On a
	// loaded machine that can be over a second.
	exitingLag = 3 * time.Second
)

// local reports whether the agent's paths and programs are known to be this
// machine's, unless Options.Remote says otherwise.
func (l *link) local() bool { return l.started }

// stream returns the lines behind a Conn of package stdio, or nil. It goes by the
// exact type: a Conn that embeds one, to watch what it carries, must not be bypassed.
func (l *link) stream() rpc.Stream {
	switch conn := l.conn.(type) {
	case *stdio.Stream:
		return lines.Of(conn)
	case *stdio.Process:
		return lines.Of(conn)
	}
	return nil
}

// tree returns nil if there is no process.
func (l *link) tree() *teardown.Process {
	if l.proc == nil {
		return nil
	}
	return l.proc.Tree()
}

func (l *link) pid() int {
	if l.proc == nil {
		return 0
	}
	return l.proc.Tree().PID()
}

func (l *link) confined() *teardown.Confined {
	if l.proc == nil {
		return nil
	}
	return l.proc.Tree().Confined()
}

// confinement returns the rules for what we do on the agent's behalf.
func (l *link) confinement() teardown.Confinement {
	if l.proc == nil {
		return teardown.Confinement{}
	}
	return l.proc.Tree().Confinement()
}

// stderr is not redacted.
func (l *link) stderr() string {
	if l.proc == nil {
		return ""
	}
	return l.proc.Stderr()
}

// awaitExit reports whether the agent has a process that has exited, or is about to.
func (l *link) awaitExit() (teardown.ExitStatus, bool) {
	exitsWithin := func(lag time.Duration) bool {
		select {
		case <-l.proc.Tree().Exited():
			return true
		case <-time.After(lag):
			return false
		}
	}
	if l.proc != nil && (exitsWithin(exitLag) || mayBeExiting(l.pid()) && exitsWithin(exitingLag)) {
		return l.proc.Tree().ExitStatus(), true
	}
	return teardown.ExitStatus{}, false
}

// report follows conn.Shutdown, and returns false if there is no process.
func (l *link) report(ctx context.Context) (report teardown.Report, ok bool) {
	if l.proc != nil {
		report, _ = l.proc.Tree().Stop(ctx)          // Shutdown has returned this error
		report.Resources = l.proc.Tree().Resources() // with the terminals that ended later
		return report, true
	}
	return teardown.Report{Exit: teardown.ExitStatus{Code: -1}, Evidence: teardown.EvidenceNone}, false
}
