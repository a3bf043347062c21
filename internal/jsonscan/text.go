package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// stops sets the high bit of each byte of w that is a quote, a backslash or a
// control character. Above the lowest such byte, it may mark others too.
func stops(w uint64) uint64 {
	// Flipping bit 1 moves the quote to 0x20, next to the control characters.
	return (((w ^ ones*0x02) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & highs
}

// plainPrefix counts the leading bytes of b that are ASCII and stand for
// themselves in a string.
func plainPrefix(b []byte) int {
	i := 0
	for ; len(b)-i >= 8; i += 8 {
		w := binary.LittleEndian.Uint64(b[i:])
		if m := stops(w) | w&highs; m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	for i < len(b) && isPlain(b[i]) {
		i++
	}
	return i
}

func isPlain(c byte) bool { return c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' }

// Text is a string that has been validated and not yet decoded. It aliases
// the input.
type Text struct {
	raw     []byte // between the quotes
	escaped bool
	wide    bool // may hold bytes beyond ASCII
}

// Text consumes the next value if it is a string.
func (s *Scanner) Text() (Text, bool) {
	if s.Peek() != '"' {
		return Text{}, false
	}
	var (
		d       = s.data
		start   = s.pos + 1
		seen    uint64
		escaped bool
	)
	for i := start; i < len(d); {
		// This loop passes over plain bytes and two-byte escapes. Its stride does
		// not depend on what it finds, so the processor can run ahead.
		at := i
	words:
		for ; len(d)-at > 9; at += 8 {
			w := binary.LittleEndian.Uint64(d[at : at+8])
			seen |= w
			for m := stops(w); m != 0; m &= m - 1 {
				stop := at + bits.TrailingZeros64(m)/8
				if stop < i {
					continue // the second byte of an escape
				}
				if d[stop] != '\\' || unescaped[d[stop+1]] == 0 {
					at = stop
					break words
				}
				i, escaped = stop+2, true
			}
		}
		i = max(i, at)
		switch c := d[i]; {
		case c == '"':
			s.pos = i + 1
			return Text{raw: d[start:i:i], escaped: escaped, wide: seen&highs != 0}, true
		case c == '\\':
			escaped = true
			if i+1 < len(d) && unescaped[d[i+1]] != 0 {
				i += 2
			} else if hexEscape(d[i:]) >= 0 {
				i += 6
			} else {
				s.failEscape(i)
				return Text{}, false
			}
		case c < ' ':
			s.fail(i, "no control character in a string")
			return Text{}, false
		default:
			seen |= uint64(c)
			i++
		}
	}
	s.fail(len(d), "a closing quote")
	return Text{}, false
}

// failEscape blames the first wrong byte of the escape at offset i.
func (s *Scanner) failEscape(i int) {
	if i++; i < len(s.data) && s.data[i] == 'u' {
		i = len(s.data) - len(bytes.TrimLeft(s.data[i+1:], "0123456789abcdefABCDEF"))
	}
	s.fail(i, "a valid escape")
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexEscape decodes the \uXXXX at the start of b, or returns -1.
func hexEscape(b []byte) rune {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range b[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// Len returns the length of t as it is written.
func (t Text) Len() int { return len(t.raw) }

// MaxLen returns an upper bound on the length of t once decoded.
func (t Text) MaxLen() int {
	if t.wide {
		return ValidLen(t.raw)
	}
	return len(t.raw)
}

func (t Text) verbatim() bool { return !t.escaped && (!t.wide || utf8.Valid(t.raw)) }

// Is reports whether t decodes to s. It does not decode a much longer t.
func (t Text) Is(s string) bool { return len(t.raw) <= 6*len(s) && string(t.Bytes()) == s }

// Bytes decodes t. The result aliases the input when there is nothing to
// change.
func (t Text) Bytes() []byte {
	if t.verbatim() {
		return t.raw
	}
	return []byte(t.String())
}

// String decodes t into memory of its own, in one copy.
func (t Text) String() string {
	if t.verbatim() {
		return string(t.raw)
	}
	var b strings.Builder
	b.Grow(t.MaxLen())
	t.AppendTo(&b)
	return b.String()
}

// AppendTo decodes t onto the end of b.
func (t Text) AppendTo(b *strings.Builder) {
	raw := t.raw
	if t.wide {
		raw = ValidUTF8(raw)
	}
	// Source code has an escape every few words, and a call to b.Write for each
	// would cost more than the copying. So words are gathered in buf first.
	var buf [256 + 16]byte
	n, i := 0, 0
	for t.escaped && i < len(raw) {
		if n >= 256 {
			b.Write(buf[:n])
			n = 0
		}
		if len(raw)-i >= 8 {
			w := binary.LittleEndian.Uint64(raw[i : i+8])
			binary.LittleEndian.PutUint64(buf[n:n+8], w)
			backslashes := ((w ^ ones*'\\') - ones) &^ w & highs
			if backslashes == 0 {
				n, i = n+8, i+8
				continue
			}
			plain := bits.TrailingZeros64(backslashes) / 8
			n, i = n+plain, i+plain
		} else if raw[i] != '\\' {
			buf[n] = raw[i]
			n, i = n+1, i+1
			continue
		}
		if c := unescaped[raw[i+1]]; c != 0 {
			buf[n] = c
			n, i = n+1, i+2
			continue
		}
		r := hexEscape(raw[i:])
		if i += 6; utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, hexEscape(raw[i:])); r != utf8.RuneError {
				i += 6
			}
		}
		n += utf8.EncodeRune(buf[n:], r)
	}
	b.Write(buf[:n])
	b.Write(raw[i:])
}

// Edges returns the UTF-16 code units that t begins and ends with, where those
// are written as \uXXXX. The others are -1.
func (t Text) Edges() (first, last rune) {
	last = -1
	if i := len(t.raw) - 6; i >= 0 {
		// After an odd number of backslashes, this one is itself escaped.
		if before := t.raw[:i]; (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 0 {
			last = hexEscape(t.raw[i:])
		}
	}
	return hexEscape(t.raw), last
}

// ValidUTF8 returns b itself if it is valid UTF-8, and otherwise a copy with
// U+FFFD for each invalid byte.
func ValidUTF8(b []byte) []byte {
	size := ValidLen(b)
	if size == len(b) {
		return b
	}
	valid := make([]byte, 0, size)
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		valid, b = utf8.AppendRune(valid, r), b[size:]
	}
	return valid
}

// ValidLen returns the length of ValidUTF8(b).
func ValidLen(b []byte) (n int) {
	if utf8.Valid(b) {
		return len(b)
	}
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		n, b = n+utf8.RuneLen(r), b[size:]
	}
	return n
}
