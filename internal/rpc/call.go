package rpc

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A Call is a request of ours that awaits its answer.
type Call struct {
	id      uint64
	waiter  jsonrpc2.Waiter
	queued  *frame // nil if it was written at once
	onReply func(result []byte, err error)
	onLate  func(result []byte)
	settled atomic.Bool // by the answer or by our giving up, whichever came first
}

// Go sends a request without waiting. onReply runs on the reader, before the
// next message is read, with the result or an *acp.Error. It does not run if
// the connection fails first.
func (c *Conn) Go(method string, params []byte, onReply func(result []byte, err error)) (*Call, error) {
	call := &Call{onReply: onReply}
	if err := c.dispatch(call, method, params); err != nil {
		return nil, err
	}
	return call, nil
}

func (c *Conn) dispatch(call *Call, method string, params []byte) (err error) {
	// Ids count from 1: jsonrpc2 takes 0 to mean that none was chosen.
	call.id = c.lastID.Add(1)
	call.waiter, err = c.calls.DispatchCall(c.ctx, method, nil,
		jsonrpc2.PickID(jsonrpc2.ID{Num: call.id}), jsonrpc2.ExtraField("call", call))
	if err != nil || c.Err() != nil {
		return c.Err()
	}
	c.unanswered.Add(1)
	call.queued = c.send(requestFrame(call.id, method, params), attended)
	return nil
}

// Call sends a request and waits. onResult runs on the reader, and never after
// Call has returned. If ctx ends first, the peer is asked to cancel, and
// onLate is given any result that comes all the same. Both may be nil.
func (c *Conn) Call(ctx context.Context, method string, params []byte, onResult func([]byte) error, onLate func([]byte)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	answered := make(chan error, 1)
	call := &Call{onLate: onLate, onReply: func(result []byte, err error) {
		if err == nil && onResult != nil {
			err = onResult(result)
		}
		answered <- err
	}}
	err := c.dispatch(call, method, params)
	if err != nil {
		return err
	}
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.ctx.Done():
		err = c.Err()
	}
	if !call.settled.CompareAndSwap(false, true) {
		return <-answered
	}
	withdrawn := c.withdraw(call.queued)
	if !withdrawn {
		c.Notify(acp.MethodCancelRequest, fmt.Appendf(nil, `{"requestId":%d}`, call.id))
	}
	if withdrawn || onLate == nil {
		call.forget()
	}
	return err
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// forget takes the call out of jsonrpc2's table, which only a wait that is cut
// short does.
func (call *Call) forget() { _ = call.waiter.Wait(ended, nil) }

// Abandon stops waiting for the answer to a call made with Go.
func (c *Conn) Abandon(call *Call) {
	if call.settled.CompareAndSwap(false, true) {
		c.withdraw(call.queued)
		call.forget()
	}
}

// Unanswered counts the calls that await an answer, or were given up on.
func (c *Conn) Unanswered() int64 { return c.unanswered.Load() }

// Notify sends a notification without waiting.
func (c *Conn) Notify(method string, params []byte) {
	c.send(requestFrame(0, method, params), min(len(params), maxCharge)+overhead)
}

// requestFrame builds a request, or a notification if id is 0.
func requestFrame(id uint64, method string, params []byte) []byte {
	b := append(make([]byte, 0, 72+len(method)+len(params)), `{"jsonrpc":"2.0",`...)
	if id != 0 {
		b = append(strconv.AppendUint(append(b, `"id":`...), id, 10), ',')
	}
	b = jsonscan.AppendString(append(b, `"method":`...), method)
	if params != nil {
		b = append(append(b, `,"params":`...), params...)
	}
	return append(b, '}')
}

// stream is what jsonrpc2 takes for the wire. It is shown only the id of each
// response, while the payload waits in the inbox for Conn.answer.
type stream struct{ c *Conn }

func (s stream) ReadObject(v any) error {
	<-s.c.started
	id, err := s.c.nextResponse()
	if err != nil {
		return err
	}
	return s.c.in.stub.show(id, v)
}

// WriteObject writes nothing: Go sends the request itself, because jsonrpc2
// holds a lock here and would encode the parameters twice more.
func (stream) WriteObject(any) error { return nil }

func (stream) Close() error { return nil }

// answer is jsonrpc2's report of which request, if any, the response is for.
func (c *Conn) answer(req *jsonrpc2.Request, shown *jsonrpc2.Response) {
	c.in.stub.received(shown)
	m := &c.in.message
	if req == nil {
		c.cfg.Logger.Debug("dropped an answer that nobody waits for", "id", string(m.id))
		return
	}
	c.unanswered.Add(-1)
	result, refusal := m.outcome()
	switch call := req.ExtraFields[0].Value.(*Call); {
	case !call.settled.CompareAndSwap(false, true):
		if refusal == nil && call.onLate != nil {
			call.onLate(result)
		}
	case refusal != nil:
		c.cfg.Refused(refusal)
		call.onReply(nil, refusal)
	default:
		call.onReply(result, nil)
	}
}
