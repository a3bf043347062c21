package transcript_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/internal/transcript"
)

func TestASecretIsFoundAcrossATerminalsFrames(t *testing.T) {
	// A step is "TERMINAL>output", "TERMINAL=snapshot", "TERMINAL." for an exit, or "idle".
	frameOf := func(step string) []byte {
		data := base64.StdEncoding.EncodeToString([]byte(step[2:]))
		update := map[byte]string{
			'>': fmt.Sprintf(`"terminal_output_chunk","terminalId":%q,"data":%q`, step[:1], data),
			'=': fmt.Sprintf(`"terminal_update","terminalId":%q,"output":{"data":%q}`, step[:1], data),
			'.': fmt.Sprintf(`"terminal_update","terminalId":%q,"exitStatus":{"exitCode":0}`, step[:1]),
			'd': `"state_update","state":"idle"`,
		}[step[1]]
		return []byte(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":` + update + "}}}\n")
	}
	for steps, want := range map[string]string{
		"a>is correct-ho|b>rse|a>rse-|a>battery!": "a>is |b>rse|a>|a>[redacted]!",
		"a=is correct-ho|a>rse-battery":           "a=is |a>[redacted]",
		"a>is correct-ho|a=correct-horse-battery": "a>is |a=[redacted]",
		"a>is cor|a>rect!":                        "a>is |a>correct!",
		"a>is corr|a.":                            "a>is |a>corr|a.",
		"a>is corr|idle":                          "a>is |a>corr|idle",
		"a>is corr":                               "a>is |a>corr",
	} {
		path := record(t, filepath.Join(t.TempDir(), "t.jsonl"), func(w *transcript.Writer) {
			for step := range strings.SplitSeq(steps, "|") {
				w.Record(transcript.Agent, frameOf(step))
			}
		}, "correct-horse-battery")
		var got, wanted []json.RawMessage
		for _, entry := range read(t, path) {
			got = append(got, json.RawMessage(entry.Frame))
		}
		for step := range strings.SplitSeq(want, "|") {
			wanted = append(wanted, frameOf(step))
		}
		gotJSON, _ := json.Marshal(got)
		if wantedJSON, _ := json.Marshal(wanted); string(gotJSON) != string(wantedJSON) {
			t.Errorf("%s was recorded as\n%s, want %s", steps, gotJSON, want)
		}
	}
}
