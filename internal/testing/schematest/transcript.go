package schematest

import (
	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// ReadTranscript returns the frames of a transcript that the driver recorded.
func ReadTranscript(path string) ([]Frame, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	entries, err := transcript.Parse(userfile.Lines(text))
	directions := map[transcript.Side]Direction{transcript.Client: ToAgent, transcript.Agent: FromAgent}
	var all []Frame
	for _, e := range entries {
		all = append(all, Frame{Dir: directions[e.From], Msg: e.Frame})
	}
	return all, err
}
