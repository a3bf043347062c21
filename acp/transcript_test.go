package acp

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

func TestRecordedConversationsDecode(t *testing.T) {
	dir := os.Getenv("ACPDRIVE_TRANSCRIPTS")
	if dir == "" {
		t.Skip("ACPDRIVE_TRANSCRIPTS is unset; it must name a folder of recorded conversations")
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	var updates, results int
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		frames, err := schematest.ReadFrames(bytes.NewReader(data))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		type call struct {
			byClient bool
			id       string
		}
		methods := map[call]string{}
		for _, frame := range frames {
			var m struct {
				Method                    string
				ID, Params, Result, Error json.RawMessage
			}
			if err := json.Unmarshal(frame.Msg, &m); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			byClient := frame.Dir == schematest.ToAgent
			switch answered := messages[methods[call{!byClient, string(m.ID)}]]; {
			case m.Method != "":
				methods[call{byClient, string(m.ID)}] = m.Method
				if m.Method == MethodSessionUpdate {
					updates++
					agreeWithPlainDecode(t, m.Params)
				}
				if pair := messages[m.Method]; pair != nil && !byClient {
					decodeRecorded(t, path, m.Params, pair[0])
				}
			case m.Error != nil:
				decodeRecorded(t, path, m.Error, Error{})
			case answered != nil:
				results++
				decodeRecorded(t, path, m.Result, answered[1])
			}
		}
	}
	if updates == 0 || results == 0 {
		t.Error("the folder has no conversations")
	}
	t.Logf("%d updates and %d results in %d files", updates, results, len(paths))
}

func decodeRecorded(t *testing.T, path string, data []byte, like any) {
	t.Helper()
	v := reflect.New(reflect.TypeOf(like)).Interface()
	if err := Unmarshal(data, v); err != nil {
		t.Errorf("%s: %v in %s", path, err, data)
	}
	if n, ok := v.(*SessionNotification); ok {
		if u, ok := n.Update.(*UnknownUpdate); ok {
			t.Errorf("%s: unknown update (%v): %s", path, u.Err, u.Raw)
		}
	}
}
