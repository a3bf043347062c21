package dialect

import (
	"bytes"
	"iter"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// The functions here work on JSON that the reader has already found valid. A
// value of another type than expected counts as absent, and absent is nil.

// members yields the keys and values of an object.
func members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		s := jsonscan.New(object)
		if !s.Object() {
			return
		}
		for key, ok := s.Key(); ok && yield(string(key), s.Raw()); key, ok = s.Key() {
		}
	}
}

// items yields the items of a list.
func items(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := jsonscan.New(list)
		for ok := s.Array(); ok && s.Item() && yield(s.Raw()); {
		}
	}
}

// at returns the value that the keys lead to.
func at(data []byte, keys ...string) []byte {
	s := jsonscan.New(data)
	for _, key := range keys {
		var found bool
		if s, found = s.Member(key); !found {
			return nil
		}
	}
	return s.Raw()
}

// text returns the string that the keys lead to, or "".
func text(data []byte, keys ...string) string {
	s := jsonscan.New(at(data, keys...))
	t, _ := s.Text()
	return t.String()
}

func isNull(value []byte) bool   { return string(value) == "null" }
func isObject(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) }
func isList(value []byte) bool   { return bytes.HasPrefix(value, []byte("[")) }

func quote(s string) []byte { return jsonscan.AppendString(nil, s) }

// A builder is an object that lacks its closing brace. The zero value is empty.
type builder []byte

// add appends a member, unless value is nil.
func (b builder) add(key string, value []byte) builder {
	if value == nil {
		return b
	}
	separator := byte(',')
	if len(b) == 0 {
		separator = '{'
	}
	return append(append(jsonscan.AppendString(append(b, separator), key), ':'), value...)
}

func (b builder) done() []byte {
	if len(b) == 0 {
		return []byte("{}")
	}
	return append(b, '}')
}

// with returns an object in which key has another value. Nil removes the key.
func with(object []byte, key string, value []byte) []byte {
	if !isObject(object) {
		return object
	}
	var b builder
	for k, v := range members(object) {
		if k != key {
			b = b.add(k, v)
		}
	}
	return b.add(key, value).done()
}

// renamed returns an object in which the key from is called to.
func renamed(object []byte, from, to string) []byte {
	if value := at(object, from); value != nil {
		return with(with(object, from, nil), to, value)
	}
	return object
}

// withEach returns an object in which change has been applied to each item of the
// list at key.
func withEach(object []byte, key string, change func([]byte) []byte) []byte {
	list := at(object, key)
	if !isList(list) {
		return object
	}
	changed := []byte{'['}
	for item := range items(list) {
		changed = append(append(changed, change(item)...), ',')
	}
	return with(object, key, append(bytes.TrimSuffix(changed, []byte(",")), ']'))
}

// merged applies a patch to an object, key by key. Null removes a key.
func merged(object, patch []byte) []byte {
	patched := map[string]bool{}
	var b builder
	for key, value := range members(patch) {
		if patched[key] = true; !isNull(value) {
			b = b.add(key, value)
		}
	}
	for key, value := range members(object) {
		if !patched[key] {
			b = b.add(key, value)
		}
	}
	return b.done()
}
