package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

var hotSamples = []string{
	`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a\nb","annotations":{"priority":1},"_meta":{}},"messageId":"m","_meta":{"a":1}}`,
	`{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"é","annotations":null,"_meta":{"b":2},"x":0},"messageId":"m\u0031","x":[]}`,
	`{"content":{"data":"AA==","mimeType":"image/png","type":"image"},"sessionUpdate":"user_message_chunk"}`,
	`{"sessionUpdate":"tool_call","toolCallId":"c","title":"t","name":"n","kind":"read","status":"failed","rawInput":{"a":[]},"rawOutput":"o","_meta":{},"x":1,` +
		`"locations":[{"path":"/a","line":1,"_meta":{},"x":1}],"content":[{"type":"content","content":{"type":"text","text":"t"},"_meta":{},"x":1}]}`,
	`{"sessionUpdate":"tool_call_update","toolCallId":"c","title":"","name":"","kind":"novel","locations":[],` +
		`"content":[{"type":"diff","path":"/a","oldText":"","newText":"n","_meta":{},"x":1},{"type":"terminal","terminalId":"t"},{"type":"novel"}]}`,
	`{"sessionUpdate":"agent_message_chunk","content":["a",{"text":"b"},{"type":"text","text":"c"}]}`,
	`{"sessionUpdate":"current_mode_update","modeId":"m"}`,
	`{"sessionUpdate":"usage_update","used":1,"size":2}`,
}

func wrap(update string) []byte {
	return []byte(`{"sessionId":"s","_meta":{},"update":` + update + `}`)
}

// canonical rewrites JSON through encoding/json, which sorts keys, keeps the
// last of each and settles every question of escapes and UTF-8.
func canonical(t *testing.T, data []byte) []byte {
	t.Helper()
	var v any
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	out, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// byCodec decodes with no help from the hand-written path.
func byCodec(data []byte) (n SessionNotification, err error) {
	d, v := newDecoder(data), reflect.ValueOf(&n).Elem()
	if err := codecFor(v.Type()).decodeWhole(&d, v); err != nil {
		return SessionNotification{}, err
	}
	return n, nil
}

func agreeWithPlainDecode(t *testing.T, data []byte) {
	t.Helper()
	got := SessionNotification{SessionID: "stale", Update: &Plan{}, Meta: []byte(`{"stale":1}`)}
	input := bytes.Clone(data)
	rest, err := got.Decode(input)
	value := data[:len(data)-len(rest)]
	clear(input) // shows up in got if that aliases it

	want, wantErr := byCodec(data)
	if !reflect.DeepEqual(want, got) || (err == nil) != (wantErr == nil) {
		t.Fatalf("%s: errors %v and %v (-codec +Decode):\n%s", data, wantErr, err, cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })))
	}
	if err == nil && !json.Valid(value) {
		t.Fatalf("%s is not JSON, and was accepted", value)
	}
	if !json.Valid(value) || errors.Is(err, jsonscan.ErrTooDeep) {
		return
	}
	plain, plainErr := byCodec(canonical(t, value))
	if (err == nil) != (plainErr == nil) {
		t.Fatalf("%s: got %v, but %v once canonical", data, err, plainErr)
	}
	if err != nil {
		return
	}
	a, errA := Marshal(got)
	b, errB := Marshal(plain)
	if errA != nil || errB != nil || !bytes.Equal(canonical(t, a), canonical(t, b)) {
		t.Fatalf("%s decodes to\n%s, %v\nbut once canonical to\n%s, %v", data, a, errA, b, errB)
	}
}

func FuzzDecodeAgreesWithPlainDecode(f *testing.F) {
	for _, update := range hotSamples {
		f.Add(wrap(update))
	}
	random := newFiller()
	for range 60 {
		data, err := Marshal(random.new(reflect.TypeFor[SessionNotification]()))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(agreeWithPlainDecode)
}

// Each member of each sample is dropped, replaced, and repeated before and
// after itself, which a fuzzer is slow to arrive at.
func TestDecodeAgreesWithPlainDecodeOnEveryChangeToOneMember(t *testing.T) {
	values := []string{`null`, `-1`, `"text"`, `"diff"`, `"tool_call"`, `[]`, `[null]`, `{}`, `{"type":"text","text":"2"}`, `{"type":"x"}`, `nul`}
	for _, update := range hotSamples {
		data := wrap(update)
		for _, at := range regexp.MustCompile(`"\w+":`).FindAllIndex(data, -1) {
			n, err := jsonscan.ValueEnd(data[at[1]:])
			if err != nil {
				t.Fatal(err)
			}
			before, key, old, after := string(data[:at[0]]), string(data[at[0]:at[1]]), string(data[at[1]:at[1]+n]), string(data[at[1]+n:])
			agreeWithPlainDecode(t, []byte(before+`"dropped":0`+after))
			for _, v := range values {
				for _, member := range []string{key + v, key + v + "," + key + old, key + old + "," + key + v} {
					agreeWithPlainDecode(t, []byte(before+member+after))
				}
			}
		}
		for n := range data {
			agreeWithPlainDecode(t, data[:n])
		}
	}
}
