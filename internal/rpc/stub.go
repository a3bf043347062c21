package rpc

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/sourcegraph/jsonrpc2"
)

// A stub is the response that jsonrpc2 is shown, which holds only an id.
// Decoding one takes jsonrpc2 several passes of encoding/json, so the first is
// kept and copied, with each later id. That needs the kept message to hold the
// very Response that OnRecv was given, which jsonrpc2 does not promise: the
// first copy is checked, and if it is wrong every stub is decoded.
type stub struct {
	message         reflect.Value // of a type that jsonrpc2 does not export
	response        *jsonrpc2.Response
	checked, broken bool
}

// received is told of each response that jsonrpc2 has read.
func (s *stub) received(r *jsonrpc2.Response) {
	if s.response == nil {
		s.response = r
	}
}

// show fills v, which ReadObject was given, with a response to this id.
func (s *stub) show(id uint64, v any) error {
	message := reflect.ValueOf(v).Elem()
	if s.response == nil {
		err := decodeStub(id, v)
		s.message = reflect.ValueOf(message.Interface())
		return err
	}
	if !s.broken {
		s.response.ID.Num = id
		message.Set(s.message)
		if !s.checked {
			s.checked, s.broken = true, !s.follows(v, id+1) || !s.follows(v, id)
		}
	}
	if s.broken {
		message.SetZero()
		return decodeStub(id, v)
	}
	return nil
}

// follows gives the response an id, and reports whether v then says so itself.
func (s *stub) follows(v any, id uint64) bool {
	s.response.ID.Num = id
	var got struct{ ID uint64 }
	text, err := json.Marshal(v)
	return err == nil && json.Unmarshal(text, &got) == nil && got.ID == id
}

func decodeStub(id uint64, v any) error {
	return v.(json.Unmarshaler).UnmarshalJSON(fmt.Appendf(nil, `{"id":%d,"result":null}`, id))
}
