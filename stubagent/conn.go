package stubagent

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The error codes of JSON-RPC and ACP.
const (
	codeParse     = -32700
	codeInvalid   = -32600
	codeNoMethod  = -32601
	codeBadParams = -32602
	codeInternal  = -32603
	codeCancelled = -32800
	codeAuth      = -32000
	codeNotFound  = -32002
)

type message struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   jsontext.Value `json:"error,omitzero"`
}

type rpcError struct {
	Code    int64          `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func refusal(code int64, format string, args ...any) *rpcError {
	return &rpcError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// A conn is the stub's end of the wire. Its locks are channels because
// testing/synctest does not count waiting for a mutex as blocked.
type conn struct {
	options Options
	life    context.Context // ends when the stub does
	stop    context.CancelCauseFunc

	in             io.Reader
	readingStopped atomic.Bool

	out        io.Writer
	outFree    chan struct{}
	stderrFree chan struct{}
	lineEnd    string
	byteDelay  time.Duration
}

func newConn(ctx context.Context, in io.Reader, out io.Writer, options Options) *conn {
	c := &conn{options: options, in: in, out: out, lineEnd: "\n", outFree: make(chan struct{}, 1), stderrFree: make(chan struct{}, 1)}
	c.life, c.stop = context.WithCancelCause(ctx)
	c.outFree <- struct{}{}
	c.stderrFree <- struct{}{}
	return c
}

// Read reads the input. After StopReading it blocks until the stub ends.
func (c *conn) Read(p []byte) (n int, err error) {
	if !c.readingStopped.Load() {
		n, err = c.in.Read(p)
	}
	if c.readingStopped.Load() {
		<-c.life.Done()
		return 0, io.EOF
	}
	return n, err
}

// receive hands over each line that is not blank, until the input ends.
func (c *conn) receive(handle func(frame []byte)) error {
	lines := bufio.NewReader(c)
	for {
		line, err := lines.ReadBytes('\n')
		if c.life.Err() != nil {
			return errAbandoned
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if c.options.OnReceive != nil {
				c.options.OnReceive(bytes.Clone(line))
			}
			handle(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read from the client: %w", err)
		}
	}
}

func (c *conn) frame(m message) []byte {
	m.JSONRPC = "2.0"
	return append(encode(m), c.lineEnd...)
}

func (c *conn) updateFrame(sessionID string, update jsontext.Value) []byte {
	// Spelled out because floods make millions, and update is already compact.
	const head = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":`
	return slices.Concat([]byte(head), encode(sessionID), []byte(`,"update":`), update, []byte("}}"+c.lineEnd))
}

func (c *conn) notify(method string, params jsontext.Value) error {
	return c.write(c.frame(message{Method: method, Params: params}))
}

// withOutput runs f while nothing else writes. A failure means that the
// client has gone, which stops the steps at hand; the end of input will stop
// the stub.
func (c *conn) withOutput(f func() error) error {
	if until(c.life, c.outFree) != nil {
		return errAbandoned
	}
	defer func() { c.outFree <- struct{}{} }()
	if c.life.Err() != nil || f() != nil {
		return errAbandoned
	}
	return nil
}

func (c *conn) write(data []byte) error {
	return c.withOutput(func() error { return c.put(data) })
}

func (c *conn) put(data []byte) error {
	for c.byteDelay > 0 && len(data) > 1 {
		if _, err := c.out.Write(data[:1]); err != nil {
			return err
		}
		if err := sleep(c.life, c.byteDelay); err != nil {
			return err
		}
		data = data[1:]
	}
	if len(data) == 0 {
		return nil
	}
	_, err := c.out.Write(data)
	return err
}

// exit ends the stub between frames, after writing last.
func (c *conn) exit(last []byte, cause error) error {
	return c.withOutput(func() error {
		_ = c.put(last) // the stub exits whether or not anyone reads
		c.stop(cause)
		return errAbandoned
	})
}

func (c *conn) closeOutput() error {
	closer, ok := c.out.(io.Closer)
	if !ok {
		return errors.New("close_output: the output has no Close method")
	}
	return c.withOutput(closer.Close)
}
