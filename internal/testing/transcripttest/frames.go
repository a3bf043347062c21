// Package transcripttest gives the driver's transcripts to package schematest.
// It stands apart because it depends on acp, whose own tests import schematest.
package transcripttest

import (
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// Frames returns the frames of a transcript that the driver recorded.
func Frames(path string) ([]schematest.Frame, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	entries, err := transcript.Parse(userfile.Lines(text))
	directions := map[transcript.Side]schematest.Direction{transcript.Client: schematest.ToAgent, transcript.Agent: schematest.FromAgent}
	var all []schematest.Frame
	for _, e := range entries {
		all = append(all, schematest.Frame{Dir: directions[e.From], Msg: e.Frame})
	}
	return all, err
}
