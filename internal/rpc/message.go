package rpc

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A message is the envelope of one JSON object. Its slices alias the line.
type message struct {
	text                   []byte
	method                 []byte // decoded; the others are JSON
	id, params             []byte
	result, failure        []byte
	versioned, foreignKeys bool
	decoded                bool // params went to the UpdateDecoder on the way
}

// parse reads the object at the start of data. The parameters of an update
// are decoded by updates in the same pass, if the method came before them.
func (m *message) parse(data []byte, updates UpdateDecoder) error {
	*m = message{}
	s := jsonscan.New(data)
	s.Object()
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "jsonrpc":
			m.versioned = true
			s.Skip()
		case "method":
			if text, ok := s.Text(); ok {
				m.method = text.Bytes()
			} else {
				s.Skip()
			}
		case "params":
			m.parseParams(&s, updates)
		case "id":
			m.id = s.Raw()
		case "result":
			m.result = s.Raw()
		case "error":
			if m.failure = nil; !s.Null() {
				m.failure = s.Raw()
			}
		default:
			m.foreignKeys = true
			s.Skip()
		}
	}
	m.text = data[:len(data)-len(s.Rest())]
	return s.Err()
}

func (m *message) parseParams(s *jsonscan.Scanner, updates UpdateDecoder) {
	if m.decoded = false; string(m.method) == updates.Method() {
		data := s.Rest()
		if rest, err := updates.Decode(data); err == nil {
			m.params, m.decoded = data[:len(data)-len(rest)], true
			s.Advance(len(m.params))
			return
		}
	}
	m.params = s.Raw()
}

// isRPC tells a message from a JSON log line. A missing "jsonrpc" is forgiven
// only where nothing else is out of place.
func (m *message) isRPC() bool {
	if m.versioned {
		return m.method != nil || m.id != nil || m.failure != nil
	}
	return !m.foreignKeys && (m.method != nil || m.id != nil && (m.result != nil || m.failure != nil))
}

// callID returns the id of the call that a response answers. Some agents send
// it back as a string, or with a fraction.
func (m *message) callID() (uint64, bool) {
	n, err := strconv.ParseFloat(string(bytes.Trim(m.id, `"`)), 64)
	return uint64(n), err == nil && n >= 1 && n < 1<<53 && n == math.Trunc(n)
}

// maxFalseStarts bounds the objects in one line that begin well and turn out
// not to be JSON, which keeps the work linear in the line's length.
const maxFalseStarts = 64

// A splitter finds the messages in a line. They may come after noise, several
// to a line, or as a batch.
type splitter struct {
	rest        []byte
	falseStarts int
}

// next returns false at the end of the line. Text that is passed over goes to
// skip.
func (sp *splitter) next(m *message, updates UpdateDecoder, skip func([]byte)) (bool, error) {
	noise, searched, sawKey := sp.rest, 0, false
	passOver := func(upTo []byte) {
		if text := noise[:len(noise)-len(upTo)]; len(text) > 0 && len(bytes.Trim(text, " \t\r\n[],\ufeff")) > 0 {
			skip(text)
		}
	}
	for len(sp.rest) > 0 {
		i := bytes.IndexByte(sp.rest, '{')
		if i < 0 {
			break
		}
		start := sp.rest[i:]
		if sp.rest = start[1:]; !startsWithAny(sp.rest, `"`) {
			continue // a brace in prose
		}
		err := m.parse(start, updates)
		if errors.Is(err, jsonscan.ErrTooDeep) {
			sp.rest = nil
			return false, err
		}
		if err != nil {
			if sp.falseStarts++; sp.falseStarts > maxFalseStarts {
				break
			}
			continue
		}
		sp.rest = start[len(m.text):]
		if at := len(noise) - len(start); !sawKey {
			searched, sawKey = at, bytes.Contains(noise[searched:at], []byte(`":`))
		}
		// After a key and before one of these, it is a value inside broken or
		// unfinished JSON, such as a tool's input in a torn message.
		if m.isRPC() && (!sawKey || !startsWithAny(sp.rest, ",]}")) {
			passOver(start)
			return true, nil
		}
	}
	sp.rest = nil
	passOver(nil)
	return false, nil
}

// startsWithAny looks at the first byte that is not space.
func startsWithAny(text []byte, chars string) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && strings.IndexByte(chars, text[0]) >= 0
}
