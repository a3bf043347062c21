package acp

import (
	"bytes"
	"fmt"
	"reflect"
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
// If v points to one of this package's types, Unmarshal replaces the whole
// value and follows the protocol's rules:
//
//   - A required field must be present and well formed.
//   - An optional field that says what to run or read, such as a command's
//     arguments, must be well formed if it is present.
//   - Any other malformed field counts as absent. If the field is a list, only
//     its malformed items are left out.
//   - A malformed diff is kept, as an [*UnknownToolCallContent].
//   - A malformed [Update] becomes an [*UnknownUpdate].
//   - A message with no required field may be null or empty.
//   - Keys are case-sensitive and may come in any order. Unknown keys are
//     ignored. If a key is repeated, the last one counts.
//   - Invalid UTF-8 becomes U+FFFD.
//
// It also accepts two things that agents send and the schema does not allow:
//
//   - A chunk's content may be a string, a text block with no type, or a list
//     of strings and text blocks. It becomes one [*TextContent], with the text
//     and nothing else.
//   - A [CurrentModeUpdate] may say "modeId" for "currentModeId".
//
// Nesting past 1000 levels is an error. So is a value that would take over
// 16 MiB more memory than len(data), such as a list of a million tiny items.
//
// Types from other packages are handled as by encoding/json, which cannot
// fill an interface. In a struct of your own, read a union into a
// json.RawMessage and pass that to Unmarshal.
func Unmarshal(data []byte, v any) error {
	rv := reflect.ValueOf(v)
	if rv.Kind() != reflect.Pointer || rv.IsNil() {
		return fmt.Errorf("decode into %T: want a pointer that is not nil", v)
	}
	if n, ok := v.(*SessionNotification); ok {
		if rest, err := n.Decode(data); err == nil && len(bytes.Trim(rest, space)) == 0 {
			return nil
		}
	}
	rv = rv.Elem()
	c := codecFor(rv.Type())
	if c.form != formForeign {
		rv.SetZero()
	}
	if c.form == formStruct && (len(data) == 0 || isNull(data)) {
		data = []byte("{}")
	}
	d := newDecoder(data)
	defer d.release()
	err := c.decodeWhole(&d, rv)
	if err == nil {
		err = d.End()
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

// unmarshalJSON follows encoding/json's convention that null changes nothing.
func unmarshalJSON(data []byte, v any) error {
	if isNull(data) {
		return nil
	}
	return Unmarshal(data, v)
}

const space = " \t\r\n"

func isNull(data []byte) bool { return string(bytes.Trim(data, space)) == "null" }

// Decode is like [Unmarshal], for code that reads a stream of updates. It
// decodes the JSON value at the start of data into n, and returns the bytes
// after that value.
//
// Decode keeps n.SessionID if the id has not changed, which saves an
// allocation. It never modifies an Update from an earlier call. After an error,
// n is zero.
func (n *SessionNotification) Decode(data []byte) (rest []byte, err error) {
	d := newDecoder(data)
	defer d.release()
	start := d
	if hotNotification(&d, n) {
		return d.Rest(), nil
	}
	d, *n = start, SessionNotification{}
	v := reflect.ValueOf(n).Elem()
	if err := codecFor(v.Type()).decodeWhole(&d, v); err != nil {
		*n = SessionNotification{}
		return nil, fmt.Errorf("decode %s: %w", v.Type(), err)
	}
	return d.Rest(), nil
}
