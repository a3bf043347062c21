package jsonscan

import (
	"errors"
	"fmt"
	"io"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 1000

// ErrTooDeep reports nesting beyond [MaxDepth].
var ErrTooDeep = errors.New("JSON is nested more than 1000 levels deep")

// MaxGrowth is how much more memory a decoded value may take than its JSON.
// A Scanner enforces it for keys. The code that builds the value does the rest.
const MaxGrowth = 16 << 20

// ErrTooLarge reports a value that would pass [MaxGrowth].
var ErrTooLarge = errors.New("too large: decoded, it would take over 16 MiB more than its JSON")

// A Scanner is a cursor in JSON text. To walk an object:
//
//	s := jsonscan.New(data)
//	if s.Object() {
//		for key, ok := s.Key(); ok; key, ok = s.Key() {
//			value := s.Raw() // or any other method that consumes one value
//		}
//	}
//	err := s.Err()
//
// The first syntax error is recorded, and ends every such loop. If the next
// value is not of the type that a method reads, the method reports false and
// consumes nothing. To rewind, copy the Scanner and assign the copy back.
// Returned bytes alias the input.
type Scanner struct {
	data  []byte
	err   error
	pos   int
	depth int
	first bool // just inside a bracket, where no comma may come
}

// New returns a Scanner at the start of data.
func New(data []byte) Scanner { return Scanner{data: data} }

// ValueEnd skips leading space, validates one value and returns the offset
// just past it.
func ValueEnd(data []byte) (int, error) {
	s := New(data)
	s.Skip()
	if s.err != nil {
		return 0, s.err
	}
	return s.pos, nil
}

// Err returns the first syntax error. Input that stops short wraps
// [io.ErrUnexpectedEOF].
func (s *Scanner) Err() error { return s.err }

// Rest returns the input that has not been consumed.
func (s *Scanner) Rest() []byte { return s.data[s.pos:] }

// Advance moves past n bytes of [Scanner.Rest], which the caller has
// validated as one whole value.
func (s *Scanner) Advance(n int) { s.pos += n }

// End checks that only space is left, and returns [Scanner.Err].
func (s *Scanner) End() error {
	if s.Peek(); s.pos < len(s.data) {
		s.fail(s.pos, "the end of the input")
	}
	return s.err
}

// fail records an error at offset i and jumps to the end of the input, so
// that no other method has to check for one.
func (s *Scanner) fail(i int, want string) {
	switch {
	case s.err != nil:
	case i >= len(s.data):
		s.err = fmt.Errorf("invalid JSON: %w, want %s", io.ErrUnexpectedEOF, want)
	default:
		s.err = fmt.Errorf("invalid JSON: %q at offset %d, want %s", string(s.data[i:i+1]), i, want)
	}
	s.pos = len(s.data)
}

// Peek skips space and returns the next byte, or 0 at the end of the input.
func (s *Scanner) Peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// Object enters the next value if it is an object. Call [Scanner.Key] until
// it reports false.
func (s *Scanner) Object() bool { return s.open('{') }

// Array enters the next value if it is an array. Call [Scanner.Item] until it
// reports false.
func (s *Scanner) Array() bool { return s.open('[') }

func (s *Scanner) open(bracket byte) bool {
	if s.Peek() != bracket {
		return false
	}
	if s.depth == MaxDepth {
		s.err, s.pos = ErrTooDeep, len(s.data)
		return false
	}
	s.pos++
	s.depth++
	s.first = true
	return true
}

// more consumes the comma before a member, or the closing bracket.
func (s *Scanner) more(bracket byte) bool {
	first := s.first
	s.first = false
	switch c := s.Peek(); {
	case c == bracket:
		s.pos++
		s.depth--
		return false
	case first:
		return true
	case c == ',':
		s.pos++
		return true
	}
	s.fail(s.pos, "a comma or a closing bracket")
	return false
}

// Item reports whether the array has another item, which the caller must then
// consume. At the end it leaves the array.
func (s *Scanner) Item() bool { return s.more(']') }

// Key returns the object's next key, decoded; the caller must then consume
// its value. At the end it leaves the object and reports false. It allocates
// only for a key with an escape or invalid UTF-8.
func (s *Scanner) Key() ([]byte, bool) {
	if !s.more('}') {
		return nil, false
	}
	// Nearly every key is short, plain and followed at once by its colon.
	if d, i := s.data, s.pos; i < len(d) && d[i] == '"' {
		if end := i + 1 + plainPrefix(d[i+1:]); end+1 < len(d) && d[end] == '"' && d[end+1] == ':' {
			s.pos = end + 2
			return d[i+1 : end], true
		}
	}
	key, ok := s.spacedKey()
	if key.MaxLen() > key.Len()+MaxGrowth {
		s.err, s.pos = ErrTooLarge, len(s.data)
		return nil, false
	}
	return key.Bytes(), ok
}

func (s *Scanner) spacedKey() (Text, bool) {
	key, ok := s.Text()
	if !ok {
		s.fail(s.pos, "a key")
		return Text{}, false
	}
	if s.Peek() != ':' {
		s.fail(s.pos, "a colon")
		return Text{}, false
	}
	s.pos++
	return key, true
}

// Member returns a Scanner at the value of the last member called key in the
// next object. It reports false if there is no such object or member. It does
// not move s.
func (s *Scanner) Member(key string) (value Scanner, found bool) {
	ahead := *s
	if !ahead.Object() {
		return value, false
	}
	for k, ok := ahead.Key(); ok; k, ok = ahead.Key() {
		if string(k) == key {
			value, found = ahead, true
		}
		ahead.Skip()
	}
	return value, found
}

// Null consumes the next value if it is null.
func (s *Scanner) Null() bool { return s.Peek() == 'n' && s.literal("null") }

// Bool consumes the next value if it is true or false.
func (s *Scanner) Bool() (value, ok bool) {
	switch s.Peek() {
	case 't':
		return true, s.literal("true")
	case 'f':
		return false, s.literal("false")
	}
	return false, false
}

func (s *Scanner) literal(word string) bool {
	for i := range len(word) {
		if s.pos+i >= len(s.data) || s.data[s.pos+i] != word[i] {
			s.fail(s.pos+i, word)
			return false
		}
	}
	s.pos += len(word)
	return true
}

// Number consumes the next value if it is a number, and returns its text.
func (s *Scanner) Number() ([]byte, bool) {
	if c := s.Peek(); c != '-' && (c < '0' || c > '9') {
		return nil, false
	}
	start := s.pos
	s.accept('-', '-')
	if !s.accept('0', '0') {
		s.digits()
	}
	if s.accept('.', '.') {
		s.digits()
	}
	if s.accept('e', 'E') {
		s.accept('+', '-')
		s.digits()
	}
	return s.data[start:s.pos], s.err == nil
}

func (s *Scanner) accept(a, b byte) bool {
	if s.pos < len(s.data) && (s.data[s.pos] == a || s.data[s.pos] == b) {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) digits() {
	start := s.pos
	for s.pos < len(s.data) && s.data[s.pos]-'0' <= 9 {
		s.pos++
	}
	if s.pos == start {
		s.fail(s.pos, "a digit")
	}
}

// Skip validates and consumes the next value, whatever its type.
func (s *Scanner) Skip() {
	switch s.Peek() {
	case '"':
		s.Text()
	case '{':
		if s.Object() {
			for s.more('}') {
				s.spacedKey()
				s.Skip()
			}
		}
	case '[':
		if s.Array() {
			for s.Item() {
				s.Skip()
			}
		}
	case 't', 'f':
		s.Bool()
	case 'n':
		s.Null()
	default:
		if _, ok := s.Number(); !ok {
			s.fail(s.pos, "a value")
		}
	}
}

// Raw validates and consumes the next value and returns its text, or nil
// after a syntax error.
func (s *Scanner) Raw() []byte {
	s.Peek()
	start := s.pos
	if s.Skip(); s.err != nil {
		return nil
	}
	return s.data[start:s.pos:s.pos]
}
