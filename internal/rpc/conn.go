// Package rpc is the client's side of a JSON-RPC connection to an agent.
//
// Our calls go through sourcegraph/jsonrpc2, which builds each request and
// matches the peer's response to it. The stream below it is ours, because the
// library closes on a line that is not JSON-RPC, changes ids that it cannot
// hold, blocks in writes and parses each message several times.
//
// One goroutine reads. It runs every callback in wire order, and never waits
// for a write.
package rpc

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/lines"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// A Transport carries whole messages.
type Transport interface {
	ReadMessage() ([]byte, error)
	WriteMessage(ctx context.Context, msg []byte) error
}

// Config says what becomes of inbound messages. The callbacks must not block,
// and what they are given is theirs only until they return.
type Config struct {
	Update       func(n *acp.SessionNotification, size int)
	Request      func(r *Request, params []byte)
	Notification func(method string, params []byte)
	// Pause ends a run of updates: it is called before a message of another
	// kind, and before a read that may wait.
	Pause func()
	// Refused may change the error that answers a call, before the caller sees it.
	Refused func(*acp.Error)
	// Skipped is told of text that was not acted on.
	Skipped func(why string, text []byte)
	// Tap, if set, sees every frame in order, and what was skipped.
	Tap func(outbound bool, frame []byte)
	// Explain turns an error of the transport into the one that calls get.
	// It may block briefly.
	Explain func(error) error
	// Failed is called once, with the first cause of the connection's end.
	Failed func(error)
	Logger *slog.Logger
}

// A Conn is one connection. Its methods are safe for concurrent use.
type Conn struct {
	cfg        Config
	transport  Transport
	stream     *lines.Stream // behind the transport, if that is one of package stdio's
	lib        *jsonrpc2.Conn
	calls      callSet
	unanswered atomic.Int64
	out        outbox
	in         inbox
	serving    requests

	ctx     context.Context // ends with the cause of the failure
	cancel  context.CancelCauseFunc
	failing sync.Once
	started chan struct{}
	drained chan struct{}
}

// New returns a connection that reads nothing until Start.
func New(t Transport, cfg Config) *Conn {
	c := &Conn{cfg: cfg, transport: t, started: make(chan struct{}), drained: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	// Not by interface: a type that embeds a Stream, to watch or change what it
	// carries, would be bypassed.
	switch t := t.(type) {
	case *stdio.Stream:
		c.stream = lines.Of(t)
	case *stdio.Process:
		c.stream = lines.Of(t)
	}
	s := &objectStream{conn: c}
	c.lib = jsonrpc2.NewConn(context.Background(), s, nil,
		jsonrpc2.OnSend(s.sending), jsonrpc2.OnRecv(s.matched), jsonrpc2.SetLogger(silent))
	return c
}

var silent = log.New(io.Discard, "", 0)

// Start lets the reader go, once whatever the callbacks need is in place.
func (c *Conn) Start() { close(c.started) }

// Fail ends all calls, requests and writes with err, unless an earlier cause
// has. Updates are still read and passed on until the transport ends.
func (c *Conn) Fail(err error) {
	first := false
	c.failing.Do(func() { first = true; c.cancel(err) })
	if first {
		c.cfg.Failed(err)
		_ = c.lib.Close()
		c.serving.cancelAll()
	}
}

// Err returns the first cause of the connection's end, or nil.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// Failed is closed when Err is no longer nil.
func (c *Conn) Failed() <-chan struct{} { return c.ctx.Done() }

// Drained is closed when the reader has passed on its last message.
func (c *Conn) Drained() <-chan struct{} { return c.drained }

// ErrOverflow is the cause when a peer goes on sending requests and reads none
// of the answers.
var ErrOverflow = errors.New("queue overflow")
