package plain

import (
	"strings"
	"unicode"
)

// A Filter removes control sequences from prose that comes in chunks, each of
// whole characters. The zero value is ready.
//
// Safety does not rest on its parsing: every control character is dropped in
// every state. The states only spare the reader a sequence's printable rest.
type Filter struct{ state state }

type state int

const (
	inText    state = iota
	inEscape        // after ESC
	inControl       // in a control sequence, up to its final byte
	inString        // in an OSC, DCS or the like, up to its terminator
)

// Strip returns what is left of a whole text after a [Filter].
func Strip(text string) string { return new(Filter).Next(text) }

// Next returns what is left of the next chunk.
func (f *Filter) Next(chunk string) string {
	return strings.Map(func(r rune) rune {
		if f.keeps(r) {
			return r
		}
		return -1
	}, chunk)
}

// keeps follows ECMA-48, except that a newline ends any sequence, so that one
// left open cannot swallow the rest of a reply.
func (f *Filter) keeps(r rune) bool {
	const esc, bel, csi, st = 0x1b, 0x07, 0x9b, 0x9c
	switch {
	case r == '\n':
		f.state = inText
		return true
	case r == esc:
		f.state = inEscape
	case r == bel, r == st:
		f.state = inText
	case f.state == inString:
	case r == csi, f.state == inEscape && r == '[':
		f.state = inControl
	case strings.ContainsRune("\u0090\u0098\u009d\u009e\u009f", r), f.state == inEscape && strings.ContainsRune("PX]^_", r):
		f.state = inString
	case unicode.IsControl(r):
		return r == '\t'
	case f.state == inText, r > '~':
		f.state = inText
		return true
	case f.state == inEscape && r >= '0', r >= '@':
		f.state = inText
	}
	return false
}
