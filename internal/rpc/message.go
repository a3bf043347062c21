package rpc

import (
	"bytes"
	"math"
	"strconv"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A message is the envelope of one JSON object. Its slices alias the line.
type message struct {
	text                   []byte
	method                 []byte // decoded; the others are JSON
	id, params             []byte
	result, failure        []byte
	versioned, foreignKeys bool
	asks, answers          bool // it has a key of a request, or of a response
	repaired               bool // text is not what the peer wrote
	placement              placement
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
			m.asks = true
			if text, ok := s.Text(); ok {
				m.method = text.Bytes()
			} else {
				s.Skip()
			}
		case "params":
			m.asks = true
			m.parseParams(&s, updates)
		case "id":
			if m.id = s.Raw(); s.Peek() != ',' && s.Peek() != '}' {
				m.id = nil // it may have been cut short
			}
		case "result":
			m.answers, m.result = true, s.Raw()
		case "error":
			if m.answers, m.failure = true, nil; !s.Null() {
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
		return m.asks || m.answers || m.id != nil
	}
	return !m.foreignKeys && (m.method != nil || m.id != nil && (m.result != nil || m.failure != nil))
}

// beginsAsRPC is isRPC for a message that could not be read to its end.
func (m *message) beginsAsRPC() bool {
	return m.versioned || !m.foreignKeys && (m.asks || m.answers || m.id != nil)
}

// isRequest is also true of a request whose method is missing or no string.
func (m *message) isRequest() bool { return m.id != nil && (m.method != nil || m.asks && !m.answers) }

// resultHas reports whether the result is an object with this key.
func (m *message) resultHas(name string) bool {
	s := jsonscan.New(m.result)
	if name == "" || !s.Object() {
		return false
	}
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		if string(key) == name {
			return true
		}
		s.Skip()
	}
	return false
}

// callID returns the id of the call that a response answers, or 0. Some agents
// send it back as a string, or with a fraction.
func (m *message) callID() uint64 {
	n, err := strconv.ParseFloat(string(bytes.Trim(m.id, `"`)), 64)
	if err != nil || n < 1 || n >= 1<<53 || n != math.Trunc(n) {
		return 0
	}
	return uint64(n)
}
