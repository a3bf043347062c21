package acp_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
)

const sentence = "The quick brown fox jumps over the dog. "

// source returns about n bytes of code, with the escapes that code has.
func source(n int) string {
	const line = "\tif err := step(ctx, \"name\"); err != nil { return err }\n"
	return strings.Repeat(line, n/len(line))
}

func quote(s string) []byte {
	b, _ := json.Marshal(s)
	return b
}

func notification(format string, args ...any) []byte {
	return fmt.Appendf(nil, `{"sessionId":"sess_0123456789abcdef","update":{`+format+`}}`, args...)
}

func chunk(text string) []byte {
	return notification(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%s}`, quote(text))
}

var (
	chunkWithID  = notification(`"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"a\nb é"},"messageId":"msg_1"`)
	chunkTagLast = notification(`"content":{"text":%q,"type":"text"},"sessionUpdate":"agent_message_chunk"`, sentence)
	toolCall     = notification(`"sessionUpdate":"tool_call","toolCallId":"c1","title":"Write a.go","kind":"edit","status":"pending",`+
		`"locations":[{"path":"/a.go","line":3}],"rawInput":{"path":"/a.go","content":%s}`, quote(source(4096)))
	toolStatus = notification(`"sessionUpdate":"tool_call_update","toolCallId":"c1","status":"in_progress"`)
	toolDiff   = notification(`"sessionUpdate":"tool_call_update","toolCallId":"c1","status":"completed",`+
		`"content":[{"type":"diff","path":"/a.go","oldText":%s,"newText":%[1]s}]`, quote(source(2048)))
)

func BenchmarkDecode(b *testing.B) {
	c := chunk(sentence)
	for _, bench := range []struct {
		name    string
		updates [][]byte
	}{
		{"Chunk", [][]byte{c}},
		{"ChunkWithID", [][]byte{chunkWithID}},
		{"ChunkTagLast", [][]byte{chunkTagLast}},
		{"ToolMixOfTen", [][]byte{c, c, c, c, c, c, c, toolCall, toolStatus, toolDiff}},
		{"Usage", [][]byte{notification(`"sessionUpdate":"usage_update","used":1200,"size":200000`)}},
		{"Prose8MiB", [][]byte{chunk(strings.Repeat(sentence, 8<<20/len(sentence)))}},
		{"Code8MiB", [][]byte{chunk(source(8 << 20))}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			size := 0
			for _, data := range bench.updates {
				size += len(data)
			}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			var n acp.SessionNotification
			for b.Loop() {
				for _, data := range bench.updates {
					if _, err := n.Decode(data); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

func BenchmarkMessage(b *testing.B) {
	for _, v := range []any{
		&acp.PromptRequest{SessionID: "s1", Prompt: []acp.ContentBlock{&acp.TextContent{Text: sentence}}},
		&acp.PromptResponse{StopReason: acp.StopEndTurn},
		&acp.ReadTextFileRequest{SessionID: "s1", Path: "/src/a.go"},
		&acp.ReadTextFileResponse{Content: source(4096)},
		&acp.RequestPermissionRequest{
			SessionID: "s1",
			ToolCall:  acp.ToolCallUpdate{ToolCallID: "c1", Title: new("Run ls"), Kind: acp.ToolExecute},
			Options:   []acp.PermissionOption{{OptionID: "y", Name: "Yes", Kind: acp.AllowOnce}, {OptionID: "n", Name: "No", Kind: acp.RejectOnce}},
		},
		&acp.RequestPermissionResponse{Outcome: acp.RequestPermissionOutcome{Outcome: acp.OutcomeSelected, OptionID: "y"}},
	} {
		name, data := reflect.TypeOf(v).Elem().Name(), marshal(b, v)
		b.Run(name+"/Marshal", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := acp.Marshal(v); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/Unmarshal", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := acp.Unmarshal(data, v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func marshal(t testing.TB, v any) []byte {
	t.Helper()
	data, err := acp.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
