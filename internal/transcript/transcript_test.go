package transcript_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

func read(t *testing.T, path string) []transcript.Entry {
	t.Helper()
	text, err := userfile.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	entries, err := transcript.Parse(userfile.Lines(text))
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func record(t *testing.T, path string, write func(*transcript.Writer), secrets ...string) string {
	t.Helper()
	var store redact.Store
	store.Add(secrets...)
	w, err := transcript.Create(path, &store)
	if err != nil {
		t.Fatal(err)
	}
	write(w)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return w.Name()
}

// The sample is frozen: a change that needs it edited breaks users' files.
func TestEveryReleaseOpensVersion1(t *testing.T) {
	want := []transcript.Entry{
		{Line: 2, At: 250 * time.Microsecond, From: transcript.Client, Frame: []byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)},
		{Line: 3, At: 900 * time.Millisecond, From: transcript.Agent, Frame: []byte(`warming up`)},
		{Line: 4, At: 1200500 * time.Microsecond, From: transcript.Agent, Frame: []byte(`{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}`)},
	}
	if diff := cmp.Diff(want, read(t, "testdata/v1.jsonl")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCredentialsAreRedactedAndTheRestIsKept(t *testing.T) {
	// In each frame «…» marks what must go.
	frames := []string{
		`{"id":9007199254740993,"params":{"z":1.50,"a":"é\n","key":"plain","usage":{"inputTokens":3}}}`,
		`{"params":{"mcpServers":[{"name":"db","args":["«hunter2222»","--api-key","«k1»","--token=«t1»","--port","80","Authorization:«Bearer abc»"],"env":[{"name":"ODD","value":"«x»"},{"name":"DB_PASSWORD","value":"«hunter2222»"}]}]}}`,
		`{"params":{"mcpServers":[{"url":"https://«me:pw»@example.test/mcp?team=a&api_key=«zzz»","headers":[{"name":"Authorization","value":"«Bearer tok-123456»"}]}]}}`,
		`{"params":{"text":"later: «tok-123456» and «hunter2222»"}}`,
		`{"method":"terminal/create","params":{"env":[{"name":"PAGER","value":"cat"},{"name":"GH_TOKEN","value":"«g»"}]}}`,
		`{"result":{"authMethods":[{"id":"api-key","env":{"ANY":"«v»"}}]}}`,
		`{"method":"authenticate","params":{"methodId":"api-key","_meta":{"apiKey":"«a»","note":"n"}}}`,
		`{"params":{"text":"«from\"env» «\u0066rom\"env» «from\\\"env» «from\"env-longer»"}}`,
		`{"command":"CC=gcc-14.2 GH_TOKEN=\"«ghp_12345»\" A_KEY=$OTHER_KEY curl -H 'Authorization: Bearer «xyz.12345»' -H 'X-Api-Key:«abc12345»' -H 'X-Trace: abc12345'"}`,
		`not JSON: «from"env»`,
	}
	path := record(t, filepath.Join(t.TempDir(), "t.jsonl"), func(w *transcript.Writer) {
		for _, frame := range frames {
			w.Record(transcript.Agent, []byte(strings.NewReplacer("«", "", "»", "").Replace(frame)+"\n"))
		}
	}, `from"env`, `from"env-longer`, "")
	var want, got []string
	for _, frame := range frames {
		parts := strings.Split(frame, "«")
		for i := 1; i < len(parts); i++ {
			_, parts[i], _ = strings.Cut(parts[i], "»")
		}
		want = append(want, strings.Join(parts, redact.Mark))
	}
	for _, entry := range read(t, path) {
		got = append(got, string(entry.Frame))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTranscriptIsPrivateEvenOverAnOldFile(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old.jsonl")
	if err := os.WriteFile(old, []byte(strings.Repeat("old\n", 100)), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{old, filepath.Join(t.TempDir(), "run-*.jsonl")} {
		path = record(t, path, func(*transcript.Writer) {})
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 || strings.Contains(path, "*") || len(read(t, path)) != 0 {
			t.Errorf("%s has mode %v and %d bytes", path, info.Mode(), info.Size())
		}
	}
}

func TestConcurrentFramesStayWholeAndInTimeOrder(t *testing.T) {
	entries := read(t, record(t, filepath.Join(t.TempDir(), "t"), func(w *transcript.Writer) {
		var group sync.WaitGroup
		for range 100 {
			group.Go(func() { w.Record(transcript.Client, []byte("{\"a\":1,\"a\":\"\xff\"}")) })
		}
		group.Wait()
	}))
	if len(entries) != 100 {
		t.Fatalf("%d entries, want 100", len(entries))
	}
	for i, entry := range entries[1:] {
		if entry.At < entries[i].At {
			t.Errorf("line %d goes back in time", entry.Line)
		}
	}
}

func TestBadTranscriptsAreRefusedWithLineAndCause(t *testing.T) {
	const head = `{"format":"acpdrive-transcript","version":1}` + "\n\n"
	for text, want := range map[string]string{
		"":                  "empty",
		`{"jsonrpc":"2.0"}`: "line 1: not a transcript",
		`{"format":"acpdrive-transcript","version":2}`: "line 1: the transcript has version 2",
		head + `{"from":"user","frame":{}}`:            `line 3: "from" is "user"`,
		head + `{"from":"agent"}`:                      `line 3: want either`,
		head + `{"from":"agent","fra`:                  `line 3: `,
	} {
		if _, err := transcript.Parse(userfile.Lines(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
