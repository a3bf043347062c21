package transcript

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
)

// An Entry is one recorded frame.
type Entry struct {
	Line  int           // in the file
	At    time.Duration // since the recording began
	From  Side
	Frame []byte // as it was sent but for redaction; not always JSON
}

// Parse reads a transcript from its numbered, non-blank lines. It ignores
// members that it does not know, so that version 1 can gain some.
func Parse(lines iter.Seq2[int, string]) ([]Entry, error) {
	var entries []Entry
	headed := false
	for number, line := range lines {
		var err error
		if headed {
			var entry Entry
			entry, err = parseEntry(line)
			entry.Line = number
			entries = append(entries, entry)
		} else {
			headed, err = true, checkHeader(line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if !headed {
		return nil, errors.New("not a transcript: the file is empty")
	}
	return entries, nil
}

func checkHeader(line string) error {
	var h header
	if err := json.Unmarshal([]byte(line), &h); err != nil {
		return fmt.Errorf("not a transcript's header: %w", err)
	}
	if h.Format != format {
		return fmt.Errorf("not a transcript: the first line lacks \"format\":%q", format)
	}
	if h.Version != version {
		return fmt.Errorf("the transcript has version %d; this release reads version %d", h.Version, version)
	}
	return nil
}

func parseEntry(line string) (Entry, error) {
	var r record
	if err := json.Unmarshal([]byte(line), &r, lenient); err != nil {
		return Entry{}, err
	}
	entry := Entry{At: time.Duration(r.Millis * float64(time.Millisecond)), From: r.From, Frame: r.Frame}
	switch {
	case r.From != Client && r.From != Agent:
		return Entry{}, fmt.Errorf(`"from" is %q, want %q or %q`, r.From, Client, Agent)
	case (r.Frame == nil) == (r.Text == nil):
		return Entry{}, errors.New(`want either "frame" or "text"`)
	case r.Text != nil:
		entry.Frame = []byte(*r.Text)
	}
	return entry, nil
}
