// Package chunktext finds the text in the JSON of a chunk's content, in each
// shape that agents send it.
package chunktext

import "github.com/acpdrive/acpdrive/internal/jsonscan"

// Read consumes the next value and calls yield with each piece of its text.
// The value may be:
//
//   - a string
//   - an object with a "text", whose "type" is "text", null or missing
//   - a list of these
//
// Read reports false for anything else, and s is then inside the value.
func Read(s *jsonscan.Scanner, yield func(jsonscan.Text)) bool {
	if !s.Array() {
		return readPiece(s, yield)
	}
	for s.Item() {
		if !readPiece(s, yield) {
			return false
		}
	}
	return true
}

func readPiece(s *jsonscan.Scanner, yield func(jsonscan.Text)) bool {
	if typ, ok := s.Member("type"); ok && !typ.Null() {
		if name, _ := typ.Text(); !name.Is("text") {
			return false
		}
	}
	value, ok := s.Member("text")
	if !ok {
		value = *s
	}
	text, ok := value.Text()
	if ok {
		yield(text)
		s.Skip()
	}
	return ok
}
