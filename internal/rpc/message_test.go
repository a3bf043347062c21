package rpc

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

func split(line string) (messages, skipped []string, err error) {
	sp := splitter{rest: []byte(line)}
	for {
		var m message
		found, err := sp.next(&m, new(updateCounter), func(text []byte, _ *brokenFrame) { skipped = append(skipped, string(text)) })
		if !found {
			return messages, skipped, err
		}
		messages = append(messages, string(m.text))
	}
}

const (
	answer = `{"jsonrpc":"2.0","id":1,"result":{}}`
	chunk  = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"é\n"}}}}`
)

var sampleLines = map[string]struct {
	line     string
	messages []string
	noisy    bool
}{
	"plain":              {chunk, []string{chunk}, false},
	"byte order mark":    {"\ufeff" + answer, []string{answer}, false},
	"escapes around":     {"\x1b]0;{title}\x07\x1b[0m" + answer + "\x1b[0m", []string{answer}, true},
	"prose with braces":  {strings.Repeat("{x} ", 500) + answer, []string{answer}, true},
	"two to a line":      {answer + " " + chunk, []string{answer, chunk}, false},
	"batch":              {"[" + answer + ", " + chunk + "," + answer + "]", []string{answer, chunk, answer}, false},
	"after a torn one":   {chunk[:len(chunk)-7] + answer, []string{answer}, true},
	"torn after a colon": {`{"jsonrpc":"2.0","id":` + answer, []string{answer}, true},
	"after a log line":   {`{"level":"info"}` + answer, []string{answer}, true},
	"no version":         {`{"id":1,"result":2}`, []string{`{"id":1,"result":2}`}, false},
	"bad UTF-8":          {"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"\xff\"}", []string{"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"\xff\"}"}, false},
	"banner":             {"warming cache", nil, true},
	"scalar":             {"42", nil, true},
	"log line like one":  {`{"level":"error","id":1,"error":"boom"}`, nil, true},
	"log line with one":  {`{"level":"debug","sent":` + answer + `}`, nil, true},
	"one inside a torn":  {`{"jsonrpc":"2.0","method":"x","params":{"rawInput":` + answer + `,"y`, nil, true},
	"an id and no more":  {`{"id":1}`, nil, true},
}

func TestNoiseCostsNoMessageAndMakesNone(t *testing.T) {
	for name, c := range sampleLines {
		messages, skipped, err := split(c.line)
		if diff := cmp.Diff(c.messages, messages); diff != "" || err != nil || c.noisy != (len(skipped) > 0) {
			t.Errorf("%s: skipped %q, error %v (-want +got):\n%s", name, skipped, err, diff)
		}
	}
}

func TestEveryMessageInAQuotedBatchIsQuoted(t *testing.T) {
	sp := splitter{rest: []byte("[debug] [" + answer + "," + answer + "]")}
	for range 2 {
		var m message
		if found, _ := sp.next(&m, new(updateCounter), nil); !found || m.placement != quoted {
			t.Errorf("found is %v, with placement %d", found, m.placement)
		}
	}
}

func TestOnlyTheStartOfAMessageIsABrokenFrame(t *testing.T) {
	for line, want := range map[string]bool{
		answer[:30]: true, `{"id":1,"res`: true, "loading... " + answer[:30]: true,
		`{"level":"info","id":1,"ms`: false, `x","input":` + answer[:30]: false, "[debug] " + answer[:30]: false,
	} {
		sp, got := splitter{rest: []byte(line)}, false
		_, _ = sp.next(new(message), new(updateCounter), func(_ []byte, broken *brokenFrame) { got = broken != nil })
		if got != want {
			t.Errorf("%s: broken is %v", line, got)
		}
	}
}

func TestALineIsCopiedForItsNaNsOnlyOnce(t *testing.T) {
	line := strings.Repeat(`{"":NaN `, maxFalseStarts) + strings.Repeat(" ", 1<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, _ = split(line)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	for _, prefix := range []string{`{"id":1,"result":`, chunk[:strings.Index(chunk, `"content"`)] + `"_meta":{"a":`} {
		if _, _, err := split(prefix + strings.Repeat("[", 2000)); !errors.Is(err, jsonscan.ErrTooDeep) {
			t.Errorf("after %s: error = %v", prefix, err)
		}
	}
}

func TestLineFullOfFalseStartsIsGivenUp(t *testing.T) {
	for n, want := range map[int]int{maxFalseStarts: 1, maxFalseStarts + 1: 0} {
		if messages, skipped, _ := split(strings.Repeat(`{"" `, n) + answer); len(messages) != want || len(skipped) != 1 {
			t.Errorf("after %d false starts: %d messages and %d pieces skipped", n, len(messages), len(skipped))
		}
	}
}

// The time per byte must not grow with the line.
func BenchmarkSplitManyMembers(b *testing.B) {
	for _, n := range []int{4 << 10, 40 << 10} {
		line := strings.Repeat(`"a`, 8*n) + `":` + strings.Repeat(`{"method":"xy"},`, n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				_, _, _ = split(line)
			}
		})
	}
}

func TestResponseIDs(t *testing.T) {
	for id, want := range map[string]uint64{`7`: 7, `"7"`: 7, `7.0`: 7, `7e0`: 7, `7.5`: 0, `0`: 0, `-7`: 0, `null`: 0, `"a"`: 0, `"NaN"`: 0, `1e99`: 0, `[7]`: 0} {
		if got := (&message{id: []byte(id)}).callID(); got != want {
			t.Errorf("id %s gives %d, want %d", id, got, want)
		}
	}
}

// The one-pass envelope must agree with a plain decode of whatever it finds,
// and must find every message that stands alone on its line.
func FuzzEnvelopeAgreesWithPlainDecode(f *testing.F) {
	for _, c := range sampleLines {
		f.Add(c.line)
	}
	f.Add(`{"params":{"update":{"content":{"text":"x","type":"text"},"sessionUpdate":"agent_message_chunk"},"sessionId":"s"},"method":"session/update"}`)
	f.Fuzz(func(t *testing.T, line string) {
		messages, _, err := split(line)
		var whole map[string]json.RawMessage
		if err == nil && json.Unmarshal([]byte(line), &whole) == nil && whole["jsonrpc"] != nil && whole["id"] != nil && len(messages) != 1 {
			t.Fatalf("found %q in a line that is one message", messages)
		}
		for _, text := range messages {
			var plain map[string]json.RawMessage
			var m message
			if err := errors.Join(json.Unmarshal([]byte(text), &plain), m.parse([]byte(text), new(updateCounter))); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([][]byte{plain["id"], plain["params"], plain["result"]}, [][]byte{m.id, m.params, m.result}); diff != "" {
				t.Fatalf("(-plain +fast):\n%s", diff)
			}
		}
	})
}
