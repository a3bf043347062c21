// Package rpc is the client's side of a JSON-RPC connection. It knows neither
// what carries the messages nor what they mean: a [Config] supplies both.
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
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// A Transport carries whole messages.
type Transport interface {
	ReadMessage() ([]byte, error)
	WriteMessage(ctx context.Context, msg []byte) error
}

// A Stream is a Transport with shortcuts.
type Stream interface {
	Transport
	// Buffered reports whether ReadMessage is sure to return without waiting.
	// Such a call leaves earlier messages valid.
	Buffered() bool
	// TryWriteMessage writes msg if it can do so without waiting.
	TryWriteMessage(msg []byte) bool
	// Recoverable reports whether reading can go on after err.
	Recoverable(err error) bool
}

// An UpdateDecoder is the fast path for the notifications of one method. It
// holds one update at a time. Only the reader calls it.
type UpdateDecoder interface {
	Method() string
	// Decode decodes the parameters at the start of data.
	Decode(data []byte) (rest []byte, err error)
	// Match decodes a whole line, if what Learn was given lets it.
	Match(line []byte) bool
	// Learn is given a line that held the decoded update and nothing else.
	Learn(line []byte)
	// Deliver passes the decoded update on, with its size on the wire.
	Deliver(size int)
	// Reset drops the decoded update.
	Reset()
}

// Config says what becomes of inbound messages. The callbacks must not block,
// and what they are given is theirs only until they return.
type Config struct {
	// Stream, if set, is used in place of the transport.
	Stream       Stream
	Updates      UpdateDecoder
	Request      func(r *Request, params []byte)
	Notification func(method string, params []byte)
	// Pause ends a run of updates: it is called before a message of another
	// kind, and before a read that may wait.
	Pause func()
	// EncodeAnswer returns the JSON of the result or, with true, of the error
	// that answers r. It may be called on any goroutine.
	EncodeAnswer func(r *Request, result any, err error) (payload []byte, failed bool)
	// DecodeError returns the error for the "error" member of a response.
	DecodeError func(member []byte) error
	// Fault is told of output that could not be acted on as it stood.
	Fault func(kind Fault, why string, text []byte)
	// Serves reports whether the peer may make requests with this method.
	Serves func(method string) bool
	// ResultKey returns a key that every result of our method has, or "".
	ResultKey func(method string) string
	// Grace is how long the peer may be silent after a fault that could leave
	// one side waiting. The calls that it could concern then fail.
	Grace time.Duration
	// Owed reports whether the peer waits for an answer of ours.
	Owed func() bool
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
	cfg       Config
	transport Transport
	lib       *jsonrpc2.Conn
	calls     callSet
	stall     stallTimer
	large     chan struct{} // a semaphore for ReplyLarge
	out       outbox
	in        inbox

	ctx     context.Context // ends with the cause of the failure
	cancel  context.CancelCauseFunc
	failing sync.Once
	started chan struct{}
	drained chan struct{}
}

// New returns a connection that reads nothing until Start.
func New(t Transport, cfg Config) *Conn {
	c := &Conn{cfg: cfg, transport: t, started: make(chan struct{}), drained: make(chan struct{}), large: make(chan struct{}, maxLargeAnswers)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	if cfg.Stream != nil {
		c.transport = cfg.Stream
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
