package jsonscan

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var documents = []string{
	``, ` `, `null`, `nul`, `nulll`, `true`, `tru`, `false`, `falsy`, "\x00", "1\x00", "\ufeff1", "\v1",
	`0`, `-0`, `-`, `01`, `1.`, `.1`, `1.5e+10`, `1E-2`, `1e`, `1e+`, `+1`, `--1`, `1 2`,
	`""`, `"`, `"a`, `"\`, `"\"`, `"\x"`, `"\u12"`, `"\u12g4"`, "\"a\nb\"", "\"\x7f\"", `"\/\b\f\n\r\t\\\""`,
	`"\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83d"`, `"\ud83d\u0041"`, `"\uD83D\n"`, `"\u0000\uFFFD"`,
	"\"\xff\xfe \xe2\x82\"", "\"é\\n\xc3\"", "{\"k\xff\":1,\"\\u006b\":2,\"é\":3}",
	`[]`, `[`, `]`, `[,]`, `[1,]`, `[,1]`, `[1 2]`, `[1}`, `[[],[]]`, `[[][]]`, " [ 1 ,\r\n\t2 ] ",
	`{}`, `{`, `{,}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{a:1}`, `{1:1}`, `{"a":1]`, `{"a":1 "b":2}`, `{"a"`, `{"a":`,
	` { "a" : { } , "a" : [ { "b" : null } ] } `, `{"a key of more than eight bytes":"and a value of more, too"}`,
}

// tree decodes through every method of the cursor.
func tree(s *Scanner) any {
	if s.Object() {
		object := map[string]any{}
		for key, ok := s.Key(); ok; key, ok = s.Key() {
			object[string(key)] = tree(s)
		}
		return object
	}
	if s.Array() {
		array := []any{}
		for s.Item() {
			array = append(array, tree(s))
		}
		return array
	}
	if text, ok := s.Text(); ok {
		return text.String()
	}
	if n, ok := s.Number(); ok {
		return json.Number(n)
	}
	if b, ok := s.Bool(); ok {
		return b
	}
	if !s.Null() {
		s.Skip()
	}
	return nil
}

func agreeWithEncodingJSON(t *testing.T, doc string) {
	t.Helper()
	data := []byte(doc)
	skipped, walked := New(data), New(data)
	skipped.Skip()
	got := tree(&walked)
	if errors.Is(skipped.End(), ErrTooDeep) {
		return
	}
	valid := json.Valid(data)
	if (skipped.End() == nil) != valid || (walked.End() == nil) != valid {
		t.Fatalf("%q: json.Valid is %v, but Skip gives %v and a walk %v", doc, valid, skipped.End(), walked.End())
	}
	if !valid {
		return
	}
	var want any
	dec := json.NewDecoder(strings.NewReader(doc))
	dec.UseNumber()
	if err := dec.Decode(&want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%q (-encoding/json +ours):\n%s", doc, diff)
	}
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, doc := range documents {
		f.Add(doc)
	}
	f.Fuzz(agreeWithEncodingJSON)
}

func TestEveryByteIsSeenAtEveryOffsetInAWord(t *testing.T) {
	for c := range 256 {
		for _, filler := range []string{"a", "é"} {
			for offset := range 18 {
				s := strings.Repeat("!", offset) + string([]byte{byte(c)}) + strings.Repeat(filler, 17-offset)
				agreeWithEncodingJSON(t, `{"`+s+`":"`+s+`"}`)
				quoteRoundTrips(t, s)
			}
		}
	}
}

func quoteRoundTrips(t *testing.T, s string) {
	t.Helper()
	quoted := AppendString([]byte("["), s)
	var got []string
	if err := json.Unmarshal(append(quoted, ']'), &got); err != nil || got[0] != string([]rune(s)) {
		t.Fatalf("%q is quoted as %q, which reads back as %q, %v", s, quoted, got, err)
	}
	if strings.ContainsAny(string(quoted), "\n\r\u2028\u2029\ufffd") && !strings.Contains(s, "\ufffd") {
		t.Fatalf("%q is quoted as %q, with a line break or invalid UTF-8", s, quoted)
	}
}

func FuzzAppendStringRoundTrips(f *testing.F) {
	for _, s := range []string{"", "<a & b>", "\u2028\u2029", "\ufffd", "😀 \"\\\n\x00", "\xf0\x9f"} {
		f.Add(s)
	}
	f.Fuzz(quoteRoundTrips)
}

func TestValueEndStopsAfterOneValue(t *testing.T) {
	for doc, want := range map[string]int{` {"a":[1]} ,x`: 10, `12}`: 2, `"a""b"`: 3, "\nnull\n": 5} {
		if got, err := ValueEnd([]byte(doc)); got != want || err != nil {
			t.Errorf("ValueEnd(%q) = %d, %v; want %d", doc, got, err, want)
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	const want = `invalid JSON: "x" at offset 5, want a value`
	if _, err := ValueEnd([]byte(`{"a":x}`)); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	const whole = `{"a\n":[1.5e3,true,"\u00e9"]}`
	for n := range len(whole) {
		if _, err := ValueEnd([]byte(whole[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: got %v, want an unexpected EOF", whole[:n], err)
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	for _, pair := range [][2]string{{"[", "]"}, {`{"a":`, "}"}} {
		for depth, want := range map[int]error{MaxDepth: nil, MaxDepth + 1: ErrTooDeep, 1 << 20: ErrTooDeep} {
			doc := strings.Repeat(pair[0], depth) + "0" + strings.Repeat(pair[1], depth)
			if _, err := ValueEnd([]byte(doc)); !errors.Is(err, want) {
				t.Errorf("%d levels of %s: got %v, want %v", depth, pair[0], err, want)
			}
		}
	}
	if _, err := ValueEnd([]byte("[" + strings.Repeat("[],", 2*MaxDepth) + "0]")); err != nil {
		t.Errorf("siblings count as depth: %v", err)
	}
}

func TestWalkingAnObjectDoesNotAllocate(t *testing.T) {
	data := []byte(`{"jsonrpc":"2.0","id":7, "é" : {"a\n":[1,"\n"]}}`)
	allocs := testing.AllocsPerRun(100, func() {
		s := New(data)
		s.Object()
		for _, ok := s.Key(); ok; _, ok = s.Key() {
			s.Raw()
		}
		if err := s.End(); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want none", allocs)
	}
}

func TestEscapesDecodeAtEveryOffsetOfALongString(t *testing.T) {
	for n := range 280 {
		for _, odd := range []string{`\"`, `\\`, `\x`, `"`, "\n", "\xff"} {
			agreeWithEncodingJSON(t, `"\t`+strings.Repeat("x", n)+odd+`and more than a word"`)
		}
		agreeWithEncodingJSON(t, `"`+strings.Repeat("x", n)+`\ud83d\ude00\n\\é\u00e9\ud83d and more\t"`)
	}
}

func TestEdgesAreOnlyRealEscapes(t *testing.T) {
	for doc, want := range map[string][2]rune{
		`"\ude80a\ud83d"`: {0xde80, 0xd83d}, `"\uD83D"`: {0xd83d, 0xd83d}, `""`: {-1, -1},
		`"\\ud83d"`: {-1, -1}, `"\\\ud83d"`: {-1, 0xd83d}, `"a\ud83db"`: {-1, -1},
	} {
		s := New([]byte(doc))
		text, _ := s.Text()
		if first, last := text.Edges(); [2]rune{first, last} != want {
			t.Errorf("%s: got %x and %x, want %x", doc, first, last, want)
		}
	}
}
