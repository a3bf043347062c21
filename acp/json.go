package acp

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// Marshal returns v as JSON on one line, with no HTML escaping. A variant of
// a union gets its tag, and a required list that is nil becomes []. Types
// from other packages are handled as by encoding/json.
func Marshal(v any) ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	rv := reflect.ValueOf(v)
	if rv.Kind() != reflect.Pointer {
		if codecFor(rv.Type()).form == formForeign {
			return appendForeign(nil, v)
		}
		p := reflect.New(rv.Type())
		p.Elem().Set(rv)
		rv = p
	} else if rv.IsNil() {
		return []byte("null"), nil
	}
	rv = rv.Elem()
	data, err := codecFor(rv.Type()).encode(make([]byte, 0, 192), rv, true)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", rv.Type(), err)
	}
	return data, nil
}

// Unmarshal decodes one JSON value into what v points to. The result shares
// no memory with data.
//
// A value of this package's is replaced whole, by the protocol's rules:
//
//   - A required field must be present and well formed. So must, if present,
//     a field that says what to run or read, such as a command's arguments.
//   - Any other malformed field counts as absent, and a malformed item of such
//     a list is left out. A diff is kept, as an [*UnknownToolCallContent].
//   - A malformed [Update] becomes an [*UnknownUpdate].
//   - A message with no required field may be null or empty.
//   - Keys are case-sensitive and come in any order. Unknown keys are ignored,
//     and the last of a repeated key counts.
//   - Invalid UTF-8 becomes U+FFFD. Nesting past 1000 levels is an error.
//
// Types from other packages are handled as by encoding/json, which cannot
// fill an interface: in a struct of your own, read a union into a
// json.RawMessage and pass that to Unmarshal.
func Unmarshal(data []byte, v any) error {
	rv := reflect.ValueOf(v)
	if rv.Kind() != reflect.Pointer || rv.IsNil() {
		return fmt.Errorf("decode into %T: want a pointer that is not nil", v)
	}
	if hotUnmarshal(data, v) {
		return nil
	}
	rv = rv.Elem()
	c := codecFor(rv.Type())
	if c.form != formForeign {
		rv.SetZero()
	}
	if c.form == formStruct && (len(data) == 0 || isNull(data)) {
		data = []byte("{}")
	}
	s := jsonscan.New(data)
	err := c.decodeWhole(&s, rv)
	if err == nil {
		err = s.End()
	}
	if err != nil {
		return fmt.Errorf("decode %s: %w", rv.Type(), err)
	}
	return nil
}

// UnmarshalUpdate decodes an update. It fails only if data is not JSON.
func UnmarshalUpdate(data []byte) (Update, error) { return unmarshalUnion[Update](data) }

// UnmarshalContentBlock decodes a content block.
func UnmarshalContentBlock(data []byte) (ContentBlock, error) {
	return unmarshalUnion[ContentBlock](data)
}

func unmarshalUnion[T any](data []byte) (T, error) {
	var v, none T
	if err := Unmarshal(data, &v); err != nil {
		return none, err
	}
	return v, nil
}

// unmarshalJSON keeps encoding/json's convention that null changes nothing.
func unmarshalJSON(data []byte, v any) error {
	if isNull(data) {
		return nil
	}
	return Unmarshal(data, v)
}

func isNull(data []byte) bool { return string(bytes.Trim(data, " \t\r\n")) == "null" }

// Decode decodes the JSON value at the start of data into n, as [Unmarshal]
// does, and returns what follows it. It is for code that reads a stream of
// updates: it takes one pass, and reuses n.SessionID while that stays the
// same. It never touches an Update from an earlier call. After an error, n is
// zero.
func (n *SessionNotification) Decode(data []byte) (rest []byte, err error) {
	s := jsonscan.New(data)
	if hotNotification(&s, n) {
		return s.Rest(), nil
	}
	s = jsonscan.New(data)
	var fresh SessionNotification
	v := reflect.ValueOf(&fresh).Elem()
	if err := codecFor(v.Type()).decodeWhole(&s, v); err != nil {
		*n = SessionNotification{}
		return nil, fmt.Errorf("decode %s: %w", v.Type(), err)
	}
	*n = fresh
	return s.Rest(), nil
}
