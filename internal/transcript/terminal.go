package transcript

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// ACP v2 sends a terminal's output in base64, split wherever a pipe split it. Nobody
// who reads the transcript would see a secret there, so the end of one frame's output
// moves to the next frame if it may begin a secret.

// heldOutput is such an end. The ids are JSON.
type heldOutput struct {
	session, terminal string
	text              string
}

const (
	maxHeld   = 64      // far more commands than an agent runs at once
	maxHeldID = 1 << 10 // the agent chooses the ids
)

// member returns the JSON that the keys lead to, or nil.
func member(data []byte, keys ...string) []byte {
	s := jsonscan.New(data)
	for _, key := range keys {
		var found bool
		if s, found = s.Member(key); !found {
			return nil
		}
	}
	return s.Raw()
}

// joinOutput returns an agent's frame without the secrets that span frames. It
// first records held output that nothing will follow.
func (w *Writer) joinOutput(frame []byte) []byte {
	if len(w.held) == 0 && !bytes.Contains(frame, []byte(`"terminalId"`)) {
		return frame
	}
	update := member(frame, "params", "update")
	h := heldOutput{session: string(member(frame, "params", "sessionId")), terminal: string(member(update, "terminalId"))}
	if string(member(update, "state")) == `"idle"` {
		w.release(func(other heldOutput) bool { return other.session == h.session })
	}
	if h.session == "" || h.terminal == "" {
		return frame
	}
	same := func(other heldOutput) bool { return other.session == h.session && other.terminal == h.terminal }
	exited := bytes.HasPrefix(member(update, "exitStatus"), []byte("{"))
	encoded, snapshot := member(update, "data"), member(update, "output", "data")
	if snapshot != nil {
		encoded, w.held = snapshot, slices.DeleteFunc(w.held, same)
	}
	if exited {
		w.release(same)
		return frame
	}
	var output []byte
	if json.Unmarshal(encoded, &output) != nil {
		return frame
	}
	text := string(output)
	if i := slices.IndexFunc(w.held, same); i >= 0 {
		text = w.held[i].text + text
		w.held = slices.Delete(w.held, i, i+1)
	}
	text, rest := w.secrets.Piece(text)
	if len(h.session)+len(h.terminal) > maxHeldID {
		text += rest
	} else if rest != "" {
		if len(w.held) == maxHeld {
			oldest := w.held[0]
			w.release(func(other heldOutput) bool { return other == oldest })
		}
		h.text = strings.Clone(rest) // and not all the frame's output
		w.held = append(w.held, h)
	}
	if text == string(output) {
		return frame
	}
	start := 0
	for &frame[start] != &encoded[0] { // the same bytes may also stand elsewhere
		start++
	}
	return slices.Concat(frame[:start], quoted(text), frame[start+len(encoded):])
}

func quoted(output string) []byte {
	return []byte(`"` + base64.StdEncoding.EncodeToString([]byte(output)) + `"`)
}

// release records the held output that is wanted, each as a frame of its own.
func (w *Writer) release(wanted func(heldOutput) bool) {
	w.held = slices.DeleteFunc(w.held, func(h heldOutput) bool {
		if !wanted(h) {
			return false
		}
		w.record(Agent, []byte(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":`+h.session+
			`,"update":{"sessionUpdate":"terminal_output_chunk","terminalId":`+h.terminal+`,"data":`+string(quoted(h.text))+`}}}`))
		return true
	})
}
