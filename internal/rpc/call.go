package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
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
	settled atomic.Bool // by the answer or by Abandon, whichever came first
}

// Go sends a request without waiting. onReply runs on the reader, before the
// next message is read, with the result or an *acp.Error. It does not run if
// the connection fails first.
func (c *Conn) Go(method string, params []byte, onReply func(result []byte, err error)) (*Call, error) {
	// Ids count from 1: jsonrpc2 takes 0 to mean that none was chosen.
	call := &Call{id: c.lastID.Add(1), onReply: onReply}
	var err error
	call.waiter, err = c.calls.DispatchCall(c.ctx, method, nil,
		jsonrpc2.PickID(jsonrpc2.ID{Num: call.id}), jsonrpc2.ExtraField("call", call))
	if err != nil || c.Err() != nil {
		return nil, c.Err()
	}
	call.queued = c.send(requestFrame(call.id, method, params), attended)
	return call, nil
}

// Call sends a request and waits. onResult runs on the reader, and never after
// Call has returned. If ctx ends first, the peer is asked to cancel.
func (c *Conn) Call(ctx context.Context, method string, params []byte, onResult func([]byte) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	answered := make(chan error, 1)
	call, err := c.Go(method, params, func(result []byte, err error) {
		if err == nil && onResult != nil {
			err = onResult(result)
		}
		answered <- err
	})
	if err != nil {
		return err
	}
	if err = call.waiter.Wait(ctx, nil); !call.settled.CompareAndSwap(false, true) {
		return <-answered
	}
	if cause := c.Err(); cause != nil && ctx.Err() == nil {
		return cause
	}
	if !c.withdraw(call.queued) {
		c.Notify(acp.MethodCancelRequest, fmt.Appendf(nil, `{"requestId":%d}`, call.id))
	}
	return err
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Abandon stops waiting for the answer to a call made with Go. It reports
// false if the answer has come.
func (c *Conn) Abandon(call *Call) bool {
	if !call.settled.CompareAndSwap(false, true) {
		return false
	}
	c.withdraw(call.queued)
	_ = call.waiter.Wait(ended, nil) // how jsonrpc2 is told to forget a call
	return true
}

// Notify sends a notification without waiting.
func (c *Conn) Notify(method string, params []byte) {
	c.send(requestFrame(0, method, params), unattended)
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

// A stub is the response that jsonrpc2 is shown. It can only be made by
// decoding, which takes jsonrpc2 several passes of encoding/json, so the first is
// kept and given each later id.
type stub struct {
	message  reflect.Value      // of a type that jsonrpc2 does not export
	response *jsonrpc2.Response // in message
}

func (s *stub) show(id uint64, v any) error {
	message := reflect.ValueOf(v).Elem()
	if s.response == nil {
		s.message = message
		return v.(json.Unmarshaler).UnmarshalJSON(fmt.Appendf(nil, `{"id":%d,"result":null}`, id))
	}
	s.response.ID.Num = id
	message.Set(s.message)
	return nil
}

// WriteObject writes nothing: Go sends the request itself, because jsonrpc2
// holds a lock here and would encode the parameters twice more.
func (stream) WriteObject(any) error { return nil }

func (stream) Close() error { return nil }

// answer is jsonrpc2's report of which request, if any, the response is for.
func (c *Conn) answer(req *jsonrpc2.Request, shown *jsonrpc2.Response) {
	c.in.stub.response = shown
	m := &c.in.message
	if req == nil {
		c.cfg.Logger.Debug("dropped an answer that nobody waits for", "id", string(m.id))
		return
	}
	if call := req.ExtraFields[0].Value.(*Call); call.settled.CompareAndSwap(false, true) {
		call.onReply(m.outcome())
	}
}
