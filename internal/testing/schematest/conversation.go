package schematest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Direction is the way that a frame travels.
type Direction string

// The two directions.
const (
	ToAgent   Direction = "to_agent"
	FromAgent Direction = "from_agent"
)

func (d Direction) reverse() Direction {
	if d == ToAgent {
		return FromAgent
	}
	return ToAgent
}

// Frame is one JSON-RPC message.
type Frame struct {
	Dir Direction       `json:"dir"`
	Msg json.RawMessage `json:"msg"`
}

// ReadFrames reads a transcript with one [Frame] a line. It passes over
// records with no message or another direction, such as lines of stderr.
func ReadFrames(r io.Reader) ([]Frame, error) {
	var frames []Frame
	for dec := json.NewDecoder(r); ; {
		var f Frame
		if err := dec.Decode(&f); errors.Is(err, io.EOF) {
			return frames, nil
		} else if err != nil {
			return nil, fmt.Errorf("after frame %d: %w", len(frames), err)
		}
		if f.Msg != nil && (f.Dir == ToAgent || f.Dir == FromAgent) {
			frames = append(frames, f)
		}
	}
}

// Check validates a conversation, given in order, and joins the errors of all
// its bad frames. It checks each envelope, that each method exists and goes
// its own way, that each response answers an open request, and the params,
// result or error against its definition. Extension methods, which start with
// an underscore, session/set_model and session/fork have only their envelopes
// checked.
//
// From an answer that agrees on v2, frames are checked against the schema of v2.
// An initialize that asks for v2 must fit both.
func (s *Schema) Check(frames []Frame) error { return s.CheckFrom("", frames) }

// CheckFrom is [Schema.Check] for the frames that go in one direction. The
// others only serve to tell which method a response belongs to.
func (s *Schema) CheckFrom(dir Direction, frames []Frame) error {
	var errs []error
	open := map[call]string{}
	for i, f := range frames {
		var hello struct{ Params, Result handshake }
		var err error
		if s.v2 != nil && json.Unmarshal(f.Msg, &hello) == nil && (hello.Params.ProtocolVersion == 2 || hello.Result.ProtocolVersion == 2 && hello.Result.Info != nil) {
			v2, loadErr := s.v2()
			switch {
			case loadErr != nil:
				return loadErr
			case f.Dir == ToAgent:
				err = v2.checkFrame(f, map[call]string{})
			default:
				s = v2
			}
		}
		if err = errors.Join(err, s.checkFrame(f, open)); err != nil && (dir == "" || dir == f.Dir) {
			errs = append(errs, fmt.Errorf("frame %d, %s: %w\n%.400s", i+1, f.Dir, err, bytes.TrimSpace(f.Msg)))
		}
	}
	return errors.Join(errs...)
}

type handshake struct {
	ProtocolVersion int
	Info            json.RawMessage
}

// A call is a request's identity: each side numbers its own.
type call struct {
	dir Direction
	id  string
}

type envelope struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
}

func (s *Schema) checkFrame(f Frame, open map[call]string) error {
	if f.Dir != ToAgent && f.Dir != FromAgent {
		return fmt.Errorf("unknown direction %q", f.Dir)
	}
	var e envelope
	if err := json.Unmarshal(f.Msg, &e); err != nil {
		return err
	}
	var err error
	if e.JSONRPC != "2.0" {
		err = errors.New(`jsonrpc is not "2.0"`)
	}
	if e.Method != "" {
		return errors.Join(err, s.checkCall(f.Dir, e, open))
	}
	return errors.Join(err, s.checkResponse(f.Dir, e, open))
}

func (s *Schema) checkCall(dir Direction, e envelope, open map[call]string) error {
	if e.ID != nil {
		id := call{dir, string(e.ID)}
		if _, ok := open[id]; ok {
			return fmt.Errorf("id %s is already in use", e.ID)
		}
		open[id] = e.Method
		if err := s.Validate("RequestId", e.ID); err != nil {
			return err
		}
	}
	m, ok := s.methods[e.Method]
	switch {
	case !ok && (strings.HasPrefix(e.Method, "_") || e.Method == "session/set_model" || e.Method == "session/fork"):
		return nil
	case !ok:
		return fmt.Errorf("unknown method %q", e.Method)
	case m.Dir != "" && m.Dir != dir:
		return fmt.Errorf("%s goes the other way", e.Method)
	case m.Result == "" && e.ID != nil:
		return fmt.Errorf("%s is a notification, and must have no id", e.Method)
	case m.Result != "" && e.ID == nil:
		return fmt.Errorf("%s is a request, and needs an id", e.Method)
	case e.Params == nil:
		return s.Validate(m.Params, []byte("{}"))
	}
	return s.Validate(m.Params, e.Params)
}

func (s *Schema) checkResponse(dir Direction, e envelope, open map[call]string) error {
	id := call{dir.reverse(), string(e.ID)}
	method, ok := open[id]
	delete(open, id)
	switch {
	case (e.Result == nil) == (e.Error == nil):
		return errors.New("a response needs either a result or an error")
	case e.Error != nil && (ok || id.id == "null"): // null answers what could not be read
		return s.Validate("Error", e.Error)
	case !ok:
		return fmt.Errorf("no open request has id %s", e.ID)
	case s.methods[method].Result == "":
		return nil
	}
	return s.Validate(s.methods[method].Result, e.Result)
}
