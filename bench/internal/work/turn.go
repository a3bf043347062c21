package work

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// A Turn says what the agent does about a prompt. It travels as the prompt's
// text.
type Turn struct {
	Kind string
	N    int
}

// The kinds of turn.
const (
	Chunks     = "chunks"     // N texts of 40 bytes, in one write
	Trickle    = "trickle"    // the same, with a write for each
	Mix        = "mix"        // N updates, of which three in ten are about a tool call
	Large      = "large"      // one text of N bytes
	Read       = "read"       // N requests for FileName, one at a time
	Permission = "permission" // N requests for permission, one at a time
)

// Files in a job's directory.
const (
	FileName    = "main.go" // holds FileText
	LatencyName = "latency" // the agent's median wait in its last turn, in nanoseconds
)

// FileText is what the agent asks to read.
var FileText = source(0, 4096)

func (t Turn) String() string { return fmt.Sprint(t.Kind, " ", t.N) }

// ParseTurn is the inverse of [Turn.String].
func ParseTurn(text string) (t Turn, err error) {
	_, err = fmt.Sscan(text, &t.Kind, &t.N)
	return t, err
}

// An Update is one update of a turn.
type Update struct {
	JSON string
	// Text is what a consumer reads of it: the text of a chunk or a diff, or
	// else the tool call's id. It begins with the update's number.
	Text string
}

// Updates yields what the agent sends in the turn.
func (t Turn) Updates() iter.Seq[Update] {
	return func(yield func(Update) bool) {
		switch t.Kind {
		case Large:
			yield(chunk(source(0, t.N)))
		case Chunks, Trickle, Mix:
			for i := 0; i < t.N && yield(t.update(i)); i++ {
			}
		}
	}
}

func (t Turn) update(i int) Update {
	if t.Kind != Mix || i%10 < 7 {
		return chunk(fmt.Sprintf("%08d and the reply goes on like this", i))
	}
	id := fmt.Sprintf("%08d-call", i/10)
	switch i % 10 {
	case 7:
		return Update{fmt.Sprintf(`{"sessionUpdate":"tool_call","toolCallId":%q,"title":"Edit main.go","kind":"edit","status":"pending",`+
			`"locations":[{"path":"/src/main.go","line":12}],"rawInput":{"path":"/src/main.go","content":%s}}`, id, Quote(source(i, 4096))), id}
	case 8:
		return Update{fmt.Sprintf(`{"sessionUpdate":"tool_call_update","toolCallId":%q,"status":"in_progress"}`, id), id}
	}
	text := source(i, 2048)
	return Update{fmt.Sprintf(`{"sessionUpdate":"tool_call_update","toolCallId":%q,"status":"completed",`+
		`"content":[{"type":"diff","path":"/src/main.go","oldText":%s,"newText":%s}]}`, id, Quote(source(0, 2048)), Quote(text)), text}
}

func chunk(text string) Update {
	return Update{`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":` + Quote(text) + `}}`, text}
}

// source returns numbered text with as many escapes as Go code has.
func source(number, size int) string {
	const code = `
// load reads the settings, and fills in whatever they leave out.
func load(path string) (*Settings, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("load the settings: %w", err)
	}
	settings := defaultSettings(filepath.Dir(path))
	return settings, json.Unmarshal(data, settings)
}
`
	return (fmt.Sprintf("%08d", number) + strings.Repeat(code, size/len(code)+1))[:size]
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}

// A Tally is the proof that a consumer got every update, in order.
type Tally struct {
	Updates int
	Sum     uint32
}

// Add counts an update by the length and the start of its text.
func (t *Tally) Add(text string) {
	t.Updates++
	t.Sum = t.Sum*31 + uint32(len(text))
	for i := range min(8, len(text)) {
		t.Sum = t.Sum*31 + uint32(text[i])
	}
}

// Tally returns what a consumer must have counted after so many such turns.
func (t Turn) Tally(turns int) (total Tally) {
	var texts []string
	for u := range t.Updates() {
		texts = append(texts, u.Text)
	}
	for range turns {
		for _, text := range texts {
			total.Add(text)
		}
	}
	return total
}
