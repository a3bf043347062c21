package rpc

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strconv"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// maxLibraryResponse bounds a response that jsonrpc2 reads. It decodes a result
// into maps and slices, which can take twenty times the bytes on the wire.
const maxLibraryResponse = 256 << 10

// An objectStream is jsonrpc2's view of the connection: our requests go out,
// and the peer's responses come in.
type objectStream struct {
	conn    *Conn
	request *jsonrpc2.Request // being written; jsonrpc2 sends one at a time
}

// sending is told of a request just before WriteObject is.
func (s *objectStream) sending(request *jsonrpc2.Request, _ *jsonrpc2.Response) { s.request = request }

// WriteObject puts the request in the outbox, and never waits for the peer. Its
// argument wraps the same request in a private type.
func (s *objectStream) WriteObject(any) error {
	c, request := s.conn, s.request
	s.request = nil
	if data := encodeRequest(request); request.Notif {
		c.send(data, min(len(data), maxCharge)+overhead)
	} else if call := c.calls.get(request.ID.Num); call != nil {
		call.queued.Store(c.send(data, uncharged))
	}
	return nil
}

// encodeRequest copies the parameters that jsonrpc2 has encoded. Its MarshalJSON
// would parse them again, which is a tenth of what an empty prompt costs.
func encodeRequest(r *jsonrpc2.Request) []byte {
	b := append(make([]byte, 0, 256), `{"jsonrpc":"2.0",`...)
	if !r.Notif {
		b = append(strconv.AppendUint(append(b, `"id":`...), r.ID.Num, 10), ',')
	}
	b = jsonscan.AppendString(append(b, `"method":`...), r.Method)
	if r.Params != nil {
		b = append(append(b, `,"params":`...), *r.Params...)
	}
	return append(b, '}')
}

// ReadObject handles messages until one is a response, and gives that to
// jsonrpc2 as the peer wrote it. A response that jsonrpc2 would misread or close
// the connection on is matched here.
func (s *objectStream) ReadObject(v any) error {
	c, m := s.conn, &s.conn.in.message
	<-c.started
	// The last response has woken its caller. Letting that run first saves it the
	// wait for another thread, and the next read is less often an empty one.
	runtime.Gosched()
	for {
		if err := c.nextResponse(); err != nil {
			return err
		}
		plain := m.id != nil && !m.foreignKeys && len(bytes.Trim(m.id, "0123456789")) == 0
		if plain && len(m.text) <= maxLibraryResponse && v.(json.Unmarshaler).UnmarshalJSON(m.text) == nil {
			return nil
		}
		if call := c.takeCall(m, m.callID()); call != nil {
			call.release()
			c.settle(call, m.result, m.failure)
		}
	}
}

// matched is jsonrpc2's report of which request, if any, a response is for.
func (s *objectStream) matched(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	c, m := s.conn, &s.conn.in.message
	id := response.ID.Num // of a call that was given up on, if of any
	if request != nil {
		id = request.ID.Num
	}
	switch call := c.takeCall(m, id); {
	case call == nil:
	case response.Error != nil:
		c.settle(call, nil, m.failure) // jsonrpc2 drops the members that it does not know
	default:
		c.settle(call, *response.Result, nil)
	}
}

// takeCall returns the call that waits for the response, or nil.
func (c *Conn) takeCall(m *message, id uint64) *Call {
	call, expected := c.calls.take(id)
	if !expected {
		c.strayAnswer(m)
	}
	return call
}

// Close leaves the transport to its owner.
func (*objectStream) Close() error { return nil }
