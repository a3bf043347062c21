package driver_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
)

func TestTheSampleOfEntriesOpensWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/entries-v1.jsonl")
	same(t, nil, err)
	var entries []driver.Entry
	for line := range strings.Lines(string(sample)) {
		var e driver.Entry
		same(t, nil, json.Unmarshal([]byte(line), &e))
		written, err := json.Marshal(e)
		same(t, nil, err)
		sameJSON(t, line, written)
		entries = append(entries, e)
	}
	same(t, []string{
		"1 turn_start List the files.", "2 update Let me look.", "4 tool_call t completed go.mod", "6 question t pending", "7 answer 6 once",
		"8 steer Be brief.", "11 warning setting_changed", "12 turn_end end_turn", "0 restart",
	}, outline(fold(entries[:13]).Entries))
	same(t, []string{"40 gap 40", "41 update user_message_chunk", "42 answer 39", "43 turn_start Go on.", "44 turn_end", "45 session_end"}, outline(fold(entries).Entries))
	same(t, []string{"39 question u pending"}, outline(fold(entries[:14]).Pending))
}

func TestABadEntryIsRefusedByName(t *testing.T) {
	for data, want := range map[string]string{
		`{"version":2,"seq":"another form"}`:            "version 2",
		`{"kind":"steer"}`:                              `lacks its "version"`,
		`{"version":1}`:                                 `lacks its "kind"`,
		`{"version":1,"kind":"update","update":null}`:   `lacks its "update"`,
		`{"version":1,"kind":"question"}`:               `lacks its "toolCall"`,
		`{"version":1,"kind":"turn_end"}`:               `lacks its "result"`,
		`{"version":1,"kind":"warning"}`:                `lacks its "warning"`,
		`{"version":1,"kind":"steer","seq":"1"}`:        "seq",
		`{"version":1,"kind":"later","unknown":["ok"]}`: "",
	} {
		err := json.Unmarshal([]byte(data), new(driver.Entry))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", data, err, want)
		}
	}
}

func TestParseCursor(t *testing.T) {
	full := driver.Cursor{Stream: "3PD4S6BTBYXY", Seq: 42}
	for text, want := range map[string]driver.Cursor{full.String(): full, "": {}, driver.Cursor{}.String(): {}, " 7\r\n": {Seq: 7}} {
		got, err := driver.ParseCursor(text)
		same(t, nil, err)
		same(t, want, got)
	}
	for _, text := range []string{"-1", "x", ".A", "9223372036854775808.A"} {
		if got, err := driver.ParseCursor(text); err == nil {
			t.Errorf("ParseCursor(%q) = %v", text, got)
		}
	}
}
