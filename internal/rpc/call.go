package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"
)

// methodCancel withdraws a request.
const methodCancel = "$/cancel_request"

// A Call is a request of ours that awaits its answer.
type Call struct {
	id         uint64
	method     string
	params     json.RawMessage // only during dispatch, which needs them on the heap
	waiter     jsonrpc2.Waiter
	dispatched atomic.Bool // waiter is set
	loss       atomic.Pointer[loss]
	queued     atomic.Pointer[frame] // nil if it was written at once
	onReply    func(result []byte, err error)
	onLate     func(result []byte)
	settled    atomic.Bool // by the answer or by our giving up, whichever came first
}

// Go sends a request without waiting. onReply runs on the reader, before the
// next message is read, with the result or the peer's error. If the answer was
// lost, it runs on another goroutine, with [ErrProtocol]. It does not run if the
// connection fails first.
func (c *Conn) Go(method string, params []byte, onReply func(result []byte, err error)) (*Call, error) {
	call := &Call{onReply: onReply}
	if err := c.dispatch(call, method, params); err != nil {
		return nil, err
	}
	return call, nil
}

func (c *Conn) dispatch(call *Call, method string, params []byte) error {
	call.method = method
	c.calls.add(call, 0)
	call.params = params
	waiter, err := c.lib.DispatchCall(c.ctx, method, orNone(&call.params), jsonrpc2.PickID(jsonrpc2.ID{Num: call.id}))
	call.params = nil
	if err = cmp.Or(c.Err(), err); err != nil {
		c.calls.take(call.id)
		return err
	}
	call.waiter = waiter
	call.dispatched.Store(true)
	return nil
}

// orNone returns params in a form that jsonrpc2 sends as JSON, or leaves out.
func orNone(params *json.RawMessage) any {
	if *params == nil {
		return nil
	}
	return params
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
	c.cancelCall(call)
	return err
}

// cancelCall gives up on a call, and asks the peer to cancel it.
func (c *Conn) cancelCall(call *Call) {
	if c.giveUp(call) && !call.isAwaited() {
		c.Notify(methodCancel, fmt.Appendf(nil, `{"requestId":%d}`, call.id))
	}
}

// giveUp ends the wait for a call's answer, and reports whether it was sent.
func (c *Conn) giveUp(call *Call) (sent bool) {
	switch sent = !c.withdraw(call.queued.Load()); {
	case !sent:
		c.calls.take(call.id)
		call.release()
	case call.onLate == nil:
		c.calls.keepOnlyID(call.id)
		call.release()
	}
	return sent
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// release makes jsonrpc2 drop the call, which only an interrupted wait does.
func (call *Call) release() {
	if call.dispatched.Load() {
		_ = call.waiter.Wait(ended, nil)
	}
}

// Abandon stops waiting for the answer to a call made with Go.
func (c *Conn) Abandon(call *Call) {
	if call.settled.CompareAndSwap(false, true) {
		c.giveUp(call)
	}
}

// Unanswered counts the calls that the peer has not answered, also those that
// were given up on.
func (c *Conn) Unanswered() int { return c.calls.count() }

// Notify sends a notification without waiting.
func (c *Conn) Notify(method string, params []byte) {
	_ = c.lib.Notify(c.ctx, method, orNone(new(json.RawMessage(params)))) // fails only once the connection has
}

// settle gives a call its answer. It runs on the reader.
func (c *Conn) settle(call *Call, result, failure []byte) {
	if result == nil {
		result = []byte("null")
	}
	switch {
	case !call.settled.CompareAndSwap(false, true):
		if failure == nil && call.onLate != nil {
			call.onLate(result)
		}
	case failure != nil:
		call.onReply(nil, c.cfg.DecodeError(failure))
	default:
		call.onReply(result, nil)
	}
}
