// Package transcript writes and reads the record of a conversation between a
// client and an agent: JSON Lines, a header and then one timed frame a line,
// with credentials redacted. docs/testing.md describes the format, which every
// later release must go on reading.
package transcript

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	format  = "acpdrive-transcript"
	version = 1
)

// Side says who sent a frame.
type Side string

// The two sides of a conversation.
const (
	Client Side = "client"
	Agent  Side = "agent"
)

type header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Started time.Time `json:"started"`
}

// record is a line after the header. It has a frame or, for what was not
// JSON, text.
type record struct {
	Millis float64        `json:"ms"`
	From   Side           `json:"from"`
	Frame  jsontext.Value `json:"frame,omitzero"`
	Text   *string        `json:"text,omitzero"`
}

// lenient accepts what a peer may send and a strict parser would refuse.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
