package stubagent

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// stallTimeout detects a client and a replay that wait for each other. While a
// client has a request open, its next frame may be this much later than recorded.
const stallTimeout = 10 * time.Second

// A recordedFrame is one frame of a transcript.
type recordedFrame struct {
	transcript.Entry
	message         // zero if the frame is not a JSON-RPC message
	answers  string // for a response, the method of its request
	received bool   // the client has sent it
}

// A player plays the agent's side of a transcript. Each of the agent's frames
// waits for all that the client sent before it in the recording. The client
// may send a frame early, as long as each session's calls keep their order.
type player struct {
	*conn
	realTime bool
	frames   []recordedFrame // those still to come
	incoming chan []byte
	pending  map[string]message // the client's open requests, by recorded id
	names    renames
}

// maxReplayBytes bounds a transcript, which is held in memory whole.
const maxReplayBytes = 512 << 20

func replay(c *conn, scenario Scenario) error {
	text, err := userfile.ReadUpTo(scenario.Replay, maxReplayBytes)
	if err != nil {
		return fmt.Errorf("replay: %w", err)
	}
	p := &player{conn: c, realTime: scenario.RealTime, pending: map[string]message{}}
	if p.frames, err = readFrames(text); err == nil {
		err = p.play()
	}
	if err != nil {
		return fmt.Errorf("replay %s: %w", scenario.Replay, err)
	}
	return nil
}

func readFrames(text string) ([]recordedFrame, error) {
	entries, err := transcript.Parse(userfile.Lines(text))
	if err != nil {
		return nil, err
	}
	type request struct {
		toAgent bool
		id      string
	}
	asked := map[request]string{}
	frames := make([]recordedFrame, len(entries))
	for i, entry := range entries {
		c, fromClient := recordedFrame{Entry: entry, message: parseMessage(entry.Frame)}, entry.From == transcript.Client
		if c.isRequest() {
			asked[request{fromClient, c.id()}] = c.Method
		} else if c.Method == "" {
			c.answers = asked[request{!fromClient, c.id()}]
		}
		frames[i] = c
	}
	return frames, nil
}

func parseMessage(frame []byte) message {
	var m message
	if json.Unmarshal(frame, &m, lenient) != nil {
		return message{}
	}
	return m
}

func (m message) isRequest() bool { return m.Method != "" && m.ID != nil }

// id returns the same text for 1 and "1", because some agents confuse them.
func (m message) id() string { return textAt(m.ID, "") }

// isShutdown reports whether m is a cancel or a session/close. A client
// that shuts down may send different ones in each run.
func (m message) isShutdown() bool {
	return m.Method == "session/close" || m.Method == methodCancel || m.Method == methodCancelRequest
}

func (p *player) play() error {
	// Reading goes on during a write, or each side could block the other.
	p.incoming = make(chan []byte, len(p.frames)+1)
	go func() {
		defer close(p.incoming)
		p.fail(p.receive(func(frame []byte) {
			select {
			case p.incoming <- frame:
			case <-p.life.Done():
			}
		}))
	}()
	// Pauses count from the client's latest frame, however fast the client is.
	var last time.Duration
	for origin := time.Now(); len(p.frames) > 0; p.frames = p.frames[1:] {
		c := &p.frames[0]
		if c.From == transcript.Agent {
			if err := p.send(c, origin); err != nil {
				return err
			}
		} else if !c.received {
			if err := p.expect(c, c.At-last); err != nil {
				return err
			}
			origin = time.Now().Add(-c.At)
		} else if early := time.Now().Add(-c.At); early.Before(origin) {
			origin = early
		}
		last = c.At
	}
	return p.afterLastFrame()
}

func (p *player) send(c *recordedFrame, origin time.Time) error {
	if p.realTime {
		if err := sleep(p.life, time.Until(origin.Add(c.At))); err != nil {
			return err
		}
	}
	frame := c.Frame
	if c.ID != nil || c.Method != "" {
		frame = p.names.apply(frame)
	}
	if request, open := p.pending[c.id()]; open && c.answers != "" {
		delete(p.pending, c.id())
		response := parseMessage(frame)
		response.ID = request.ID
		return p.write(p.frame(response))
	}
	return p.write(append(frame, '\n'))
}

// expect reads the client's frames until one matches c.
func (p *player) expect(c *recordedFrame, recordedPause time.Duration) error {
	for !c.received {
		var stuck <-chan time.Time
		if len(p.pending) > 0 {
			stuck = time.After(recordedPause + stallTimeout)
		}
		select {
		case frame, open := <-p.incoming:
			if !open {
				return p.checkEarlyEOF()
			}
			if err := p.match(frame); err != nil {
				return err
			}
		case <-stuck:
			return p.missing(c, "the client waits without sending")
		}
	}
	return nil
}

// checkEarlyEOF runs when the input ends before the transcript does. It reports
// the first frame that the client should still have sent.
func (p *player) checkEarlyEOF() error {
	for _, c := range p.frames {
		if c.From == transcript.Client && !c.received && !c.isShutdown() {
			return p.missing(&c, "the client left without sending")
		}
	}
	return errAbandoned
}

// afterLastFrame runs after the last recorded frame, until the input ends.
func (p *player) afterLastFrame() error {
	for _, request := range p.pending {
		if !request.isShutdown() {
			p.writeStderr(fmt.Sprintf("stubagent: the recording ends with %s unanswered\n", request.Method))
			return &ExitError{Status: 1}
		}
	}
	for frame := range p.incoming {
		if err := p.match(frame); err != nil {
			return err
		}
	}
	return nil
}

// counterpart returns the recorded frame to compare a live one with.
func (p *player) counterpart(live message) *recordedFrame {
	session := textAt(live.Params, "sessionId")
	i := slices.IndexFunc(p.frames, func(c recordedFrame) bool {
		switch {
		case c.From != transcript.Client || c.received:
			return false
		case live.Method == "" || c.Method == "":
			return live.Method == c.Method && c.id() == live.id()
		case live.Method == methodCancelRequest || c.Method == methodCancelRequest:
			return live.Method == c.Method
		}
		return textAt(c.Params, "sessionId") == session
	})
	if i < 0 {
		return nil
	}
	return &p.frames[i]
}

func (p *player) match(frame []byte) error {
	live := parseMessage(frame)
	c := p.counterpart(live)
	if c == nil {
		return p.unrecorded(live, frame)
	}
	if c.Method == live.Method {
		p.names.learn(c, live)
	}
	if err := p.compare(c, frame); err != nil {
		return err
	}
	if c.received = true; c.isRequest() {
		p.pending[c.id()] = live
	}
	return nil
}

// unrecorded handles a frame that is not in the recording. It accepts only a
// cancel or a session/close, and only while no request is open.
func (p *player) unrecorded(live message, frame []byte) error {
	if live.isShutdown() && len(p.pending) == 0 {
		if live.ID == nil {
			return nil
		}
		return p.write(p.frame(message{ID: live.ID, Result: jsontext.Value("{}")}))
	}
	if len(p.frames) == 0 {
		return fmt.Errorf("the client goes on after the end of the recording:\n  + %s", shown(frame))
	}
	return fmt.Errorf("line %d: the client departs from the recording (- recorded, + sent):\n  - %s\n  + %s",
		p.frames[0].Line, shown(p.frames[0].Frame), shown(frame))
}

func (p *player) missing(c *recordedFrame, how string) error {
	return fmt.Errorf("line %d: %s this recorded frame:\n  - %s", c.Line, how, shown(c.Frame))
}
