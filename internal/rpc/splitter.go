package rpc

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// maxFalseStarts bounds the objects in one line that begin well and turn out
// not to be JSON, which keeps the work linear in the line's length.
const maxFalseStarts = 64

// A splitter finds the messages in a line. They may come after noise, several
// to a line, or as a batch.
type splitter struct {
	rest        []byte
	falseStarts int
	placement   placement // of the last message
}

// A brokenFrame is text that begins as a message and is not JSON.
type brokenFrame struct {
	head     message // the members that came before the fault
	err      error
	followed bool // by a whole message, in the same line
}

// next returns false at the end of the line. Text that is passed over goes to
// skip, with the broken frame that it holds, if any.
func (sp *splitter) next(m *message, updates UpdateDecoder, skip func([]byte, *brokenFrame)) (bool, error) {
	var broken *brokenFrame
	noise, searched, sawKey := sp.rest, 0, false
	for len(sp.rest) > 0 {
		i := bytes.IndexByte(sp.rest, '{')
		if i < 0 {
			break
		}
		start := sp.rest[i:]
		if sp.rest = start[1:]; !startsWithAny(sp.rest, `"`) {
			continue // a brace in prose
		}
		before := noise[:len(noise)-len(start)]
		if !sawKey {
			searched, sawKey = len(before), bytes.Contains(before[searched:], []byte(`":`))
		}
		err := m.parse(start, updates)
		if errors.Is(err, jsonscan.ErrTooDeep) {
			sp.rest = nil
			return false, err
		}
		if err != nil && sp.falseStarts == 0 {
			if fixed := nullForNaN(start); fixed != nil {
				if err = m.parse(fixed, updates); err == nil {
					noise, start, m.repaired = slices.Concat(before, fixed), fixed, true
				}
			}
		}
		if err != nil {
			if broken == nil && !sawKey && m.beginsAsRPC() && place(before, nil) != quoted {
				broken = &brokenFrame{head: *m, err: err}
			}
			if sp.falseStarts++; sp.falseStarts > maxFalseStarts {
				break
			}
			continue
		}
		sp.rest = start[len(m.text):]
		// After a key and before one of these, it is a value inside broken or
		// unfinished JSON, such as a tool's input in a torn message.
		if !m.isRPC() || sawKey && startsWithAny(sp.rest, ",]}") {
			continue
		}
		switch {
		case broken != nil:
			broken.followed, sp.placement = true, afterOutput
		case isBlank(before): // it shares the place of a message before it
			sp.placement = max(sp.placement, place(nil, sp.rest))
		default:
			sp.placement = place(before, sp.rest)
		}
		if m.placement = sp.placement; m.placement != quoted && !isBlank(before) {
			skip(before, broken)
		}
		return true, nil
	}
	if sp.rest = nil; !isBlank(noise) {
		skip(noise, broken)
	}
	return false, nil
}

// isBlank is true of what may stand between the messages of a line.
func isBlank(text []byte) bool {
	return len(text) == 0 || len(bytes.Trim(text, " \t\r\n[],\ufeff")) == 0
}

// startsWithAny looks at the first byte that is not space.
func startsWithAny(text []byte, chars string) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && strings.IndexByte(chars, text[0]) >= 0
}

// nullForNaN returns text with null for each NaN and Infinity outside a string,
// or nil if it has none. Python writes those words where JavaScript writes null.
func nullForNaN(text []byte) (fixed []byte) {
	copied, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(text[i:], []byte(word)) {
					fixed = append(append(fixed, text[copied:i]...), "null"...)
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	if fixed == nil {
		return nil
	}
	return append(fixed, text[copied:]...)
}
