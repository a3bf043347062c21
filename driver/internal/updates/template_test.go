package updates

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A script is a peer that sends its lines and ends.
type script struct{ lines []string }

func (s *script) ReadMessage() ([]byte, error) {
	if len(s.lines) == 0 {
		return nil, io.EOF
	}
	line := s.lines[0]
	s.lines = s.lines[1:]
	return []byte(line), nil
}

func (*script) WriteMessage(context.Context, []byte) error { return nil }

// seen is something that a connection passed on.
type seen struct {
	What, Text string
	Size       int
}

// readAll returns what a new connection makes of the lines, and whether it has
// a template afterwards.
func readAll(lines ...string) (all []seen, learned bool) {
	d := NewDecoder(func(n *acp.SessionNotification, size int) {
		data, _ := acp.Marshal(n)
		all = append(all, seen{"update", string(data), size})
	})
	c := rpc.New(&script{lines: lines}, rpc.Config{
		Updates:      d,
		EncodeAnswer: func(*rpc.Request, any, error) ([]byte, bool) { return []byte("{}"), false },
		Request:      func(r *rpc.Request, params []byte) { all = append(all, seen{r.Method, string(params), 0}) },
		Notification: func(method string, params []byte) { all = append(all, seen{method, string(params), 0}) },
		Serves:       func(string) bool { return true },
		ResultKey:    func(string) string { return "" },
		Grace:        time.Hour,
		Owed:         func() bool { return false },
		Fault:        func(_ rpc.Fault, why string, text []byte) { all = append(all, seen{why, string(text), 0}) },
		Pause:        func() {},
		Explain:      func(err error) error { return err },
		Failed:       func(error) {},
		Logger:       slog.New(slog.DiscardHandler),
	})
	c.Start()
	<-c.Drained()
	return all, d.template.before != nil
}

func updateLine(update string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{` + update + `}}}`
}

const (
	saying   = `"sessionUpdate":"agent_message_chunk",`
	someText = `"content":{"type":"text","text":"TEXT"}`
)

// shapes says of each line whether a template may be made from it.
var shapes = map[string]bool{
	updateLine(saying + someText):                                                                 true,
	updateLine(saying + someText + `,"messageId":"m"`):                                            true,
	updateLine(`"content":{"text": "TEXT" ,"type":"text"},"sessionUpdate":"agent_thought_chunk"`): true,
	updateLine(saying + someText + `,"content":{"type":"text","text":"the last counts"}`):         true,
	updateLine(saying + `"content":{"type":"text","text":"TEXT","te\u0078t":"so does this"}`):     true,
	updateLine(saying + `"x":{"text":"TEXT"},"content":{"type":"text","text":"not that one"}`):    true,
	updateLine(`"sessionUpdate":"user_message_chunk",` + someText):                                false,
	updateLine(saying + someText + `,"_meta":{"a":1}`):                                            false,
	updateLine(saying + someText + `},"_meta":{"a":1`):                                            false,
	updateLine(saying + `"content":{"type":"text","text":"TEXT","_meta":{"a":1}}`):                false,
	updateLine(saying + `"content":{"type":"text","text":"TEXT","annotations":{"priority":1}}`):   false,
	updateLine(saying + someText + `,"x":"` + strings.Repeat("x", maxTemplate) + `"`):             false,
	`{"id":1,` + updateLine(saying + someText)[1:]:                                                false,
	"noise " + updateLine(saying+someText):                                                        false,
	strings.Repeat(updateLine(saying+someText), 2):                                                false,
}

func TestOnlyPlainTextChunksMakeATemplate(t *testing.T) {
	for line, want := range shapes {
		if _, got := readAll(slices.Repeat([]string{line}, missesToRelearn)...); got != want {
			t.Errorf("%.200s: learned is %v, want %v", line, got, want)
		}
	}
}

func FuzzALineMeansTheSameAfterAnyOthers(f *testing.F) {
	for line := range shapes {
		for _, text := range []string{`"other"`, `""`, ` "é\n\ud83d"`, "\"\xff\"", "\"\t\"", `"\q"`, `"a","text":"b"`, `"a"}}}} {"x":"`, `"`, `7`, `null`} {
			f.Add(line, strings.Replace(line, `"TEXT"`, text, 1))
		}
		f.Add(line, strings.Replace(line, `"s"`, `"t"`, 1))
		f.Add(line, line[:len(line)-1])
	}
	f.Fuzz(func(t *testing.T, earlier, line string) {
		if strings.Count(earlier, "[")+strings.Count(earlier, "{") > 500 {
			t.Skip("deep nesting ends the connection")
		}
		once, _ := readAll(earlier)
		alone, _ := readAll(line)
		got, _ := readAll(append(slices.Repeat([]string{earlier}, missesToRelearn), line)...)
		if diff := cmp.Diff(append(slices.Repeat(once, missesToRelearn), alone...), got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("(-each alone +together):\n%s", diff)
		}
	})
}

// The method's place decides whether the parameters are decoded in the
// envelope's pass or afterwards.
func FuzzUpdateAgreesWithPlainDecode(f *testing.F) {
	f.Add(`{"update":{"content":{"text":"x","type":"text"},"sessionUpdate":"agent_message_chunk"},"sessionId":"s"}`)
	f.Fuzz(func(t *testing.T, params string) {
		var plain acp.SessionNotification
		if acp.Unmarshal([]byte(params), &plain) != nil || strings.Count(params, "[")+strings.Count(params, "{") > 500 {
			return
		}
		want, _ := acp.Marshal(&plain)
		for _, line := range []string{`{"method":"session/update","params":` + params + `}`, `{"params":` + params + `,"method":"session/update"}`} {
			got, _ := readAll(line)
			if diff := cmp.Diff([]seen{{"update", string(want), len(line)}}, got); diff != "" {
				t.Errorf("(-plain +fast):\n%s", diff)
			}
		}
	})
}
