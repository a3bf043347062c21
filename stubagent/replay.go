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

// patience is how much longer than in the recording a client may keep silent
// while it waits for an answer itself. After that both are taken to be stuck.
const patience = 10 * time.Second

// A cue is one frame of a transcript.
type cue struct {
	transcript.Entry
	message        // zero if the frame is no message
	answers string // for a response, the method of its request
	heard   bool   // the client has sent it
}

// A player plays the agent's side of a transcript. Each of the agent's frames
// waits for all that the client sent before it in the recording. The client
// may send a frame early, as long as each session's calls keep their order.
type player struct {
	*conn
	realTime bool
	cues     []cue // those still to come
	incoming chan []byte
	pending  map[string]message // the client's open requests, by recorded id
	names    renames
}

func replay(c *conn, scenario Scenario) error {
	text, err := userfile.Read(scenario.Replay)
	if err != nil {
		return fmt.Errorf("replay: %w", err)
	}
	p := &player{conn: c, realTime: scenario.RealTime, pending: map[string]message{}}
	if p.cues, err = readCues(text); err == nil {
		err = p.play()
	}
	if err != nil {
		return fmt.Errorf("replay %s: %w", scenario.Replay, err)
	}
	return nil
}

func readCues(text string) ([]cue, error) {
	entries, err := transcript.Parse(userfile.Lines(text))
	if err != nil {
		return nil, err
	}
	type request struct {
		toAgent bool
		id      string
	}
	asked := map[request]string{}
	cues := make([]cue, len(entries))
	for i, entry := range entries {
		c, fromClient := cue{Entry: entry, message: parseMessage(entry.Frame)}, entry.From == transcript.Client
		if c.isRequest() {
			asked[request{fromClient, c.id()}] = c.Method
		} else if c.Method == "" {
			c.answers = asked[request{!fromClient, c.id()}]
		}
		cues[i] = c
	}
	return cues, nil
}

func parseMessage(frame []byte) message {
	var m message
	if json.Unmarshal(frame, &m, lenient) != nil {
		return message{}
	}
	return m
}

func (m message) isRequest() bool { return m.Method != "" && m.ID != nil }

// id takes 1 and "1" for the same, as some agents do.
func (m message) id() string { return textAt(m.ID, "") }

// isFarewell reports whether m is part of how a client leaves, which may
// differ from run to run.
func (m message) isFarewell() bool {
	return m.Method == "session/close" || m.Method == methodCancel || m.Method == methodCancelRequest
}

func (p *player) play() error {
	// Reading goes on during a write, or each side could block the other.
	p.incoming = make(chan []byte, len(p.cues)+1)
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
	for origin := time.Now(); len(p.cues) > 0; p.cues = p.cues[1:] {
		c := &p.cues[0]
		if c.From == transcript.Agent {
			if err := p.speak(c, origin); err != nil {
				return err
			}
		} else if !c.heard {
			if err := p.expect(c, c.At-last); err != nil {
				return err
			}
			origin = time.Now().Add(-c.At)
		} else if early := time.Now().Add(-c.At); early.Before(origin) {
			origin = early
		}
		last = c.At
	}
	return p.outlast()
}

func (p *player) speak(c *cue, origin time.Time) error {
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

// expect takes the client's frames until c is among them.
func (p *player) expect(c *cue, recordedPause time.Duration) error {
	for !c.heard {
		var stuck <-chan time.Time
		if len(p.pending) > 0 {
			stuck = time.After(recordedPause + patience)
		}
		select {
		case frame, open := <-p.incoming:
			if !open {
				return p.left()
			}
			if err := p.hear(frame); err != nil {
				return err
			}
		case <-stuck:
			return p.missing(c, "the client waits without sending")
		}
	}
	return nil
}

// left judges a client whose input ended before the transcript did.
func (p *player) left() error {
	for _, c := range p.cues {
		if c.From == transcript.Client && !c.heard && !c.isFarewell() {
			return p.missing(&c, "the client left without sending")
		}
	}
	return errAbandoned
}

// outlast goes on after the last frame, until the client leaves.
func (p *player) outlast() error {
	for _, request := range p.pending {
		if !request.isFarewell() {
			p.complain(fmt.Sprintf("stubagent: the recording ends with %s unanswered\n", request.Method))
			return &ExitError{Status: 1}
		}
	}
	for frame := range p.incoming {
		if err := p.hear(frame); err != nil {
			return err
		}
	}
	return nil
}

// counterpart returns the recorded frame that a live one must be like.
func (p *player) counterpart(live message) *cue {
	session := textAt(live.Params, "sessionId")
	i := slices.IndexFunc(p.cues, func(c cue) bool {
		switch {
		case c.From != transcript.Client || c.heard:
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
	return &p.cues[i]
}

func (p *player) hear(frame []byte) error {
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
	if c.heard = true; c.isRequest() {
		p.pending[c.id()] = live
	}
	return nil
}

// unrecorded lets a client take its leave of an agent that has no more to say.
func (p *player) unrecorded(live message, frame []byte) error {
	if live.isFarewell() && len(p.pending) == 0 {
		if live.ID == nil {
			return nil
		}
		return p.write(p.frame(message{ID: live.ID, Result: jsontext.Value("{}")}))
	}
	if len(p.cues) == 0 {
		return fmt.Errorf("the client goes on after the end of the recording:\n  + %s", shown(frame))
	}
	return fmt.Errorf("line %d: the client departs from the recording (- recorded, + sent):\n  - %s\n  + %s",
		p.cues[0].Line, shown(p.cues[0].Frame), shown(frame))
}

func (p *player) missing(c *cue, how string) error {
	return fmt.Errorf("line %d: %s this recorded frame:\n  - %s", c.Line, how, shown(c.Frame))
}
