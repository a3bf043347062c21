package batch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// files writes a task file and, unless it is empty, a results file.
func files(t testing.TB, tasks, results string) (tasksPath, resultsPath string) {
	t.Helper()
	dir := t.TempDir()
	tasksPath, resultsPath = filepath.Join(dir, "tasks.jsonl"), filepath.Join(dir, "results.jsonl")
	if write(t, tasksPath, tasks); results != "" {
		write(t, resultsPath, results)
	}
	return tasksPath, resultsPath
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func openFiles(tasksPath, resultsPath, dir string) (*Batch, error) {
	text, err := userfile.Read(tasksPath)
	if err != nil {
		return nil, err
	}
	list, err := tasklist.Parse(tasksPath, text, dir)
	if err != nil {
		return nil, err
	}
	return Open(list, resultsPath, false)
}

func open(t testing.TB, tasksPath, resultsPath string) *Batch {
	t.Helper()
	b, err := openFiles(tasksPath, resultsPath, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// tasksOf returns a task file in which each prompt is its task's id.
func tasksOf(ids ...string) string {
	var text strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&text, "{\"id\":%q,\"prompt\":%q}\n", id, id)
	}
	return text.String()
}

func pending(b *Batch) string {
	var ids []string
	for _, task := range b.Pending {
		ids = append(ids, task.ID)
	}
	return strings.Join(ids, " ")
}

func TestTasksReadTheSameHoweverTheyWereSaved(t *testing.T) {
	const clean = `{"id":"12345678901234567891","prompt":"café"}` + "\n" + `{"id":"b","prompt":"two\nlines"}` + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := []tasklist.Task{{ID: "12345678901234567891", Prompt: "café", Dir: "."}, {ID: "b", Prompt: "two\nlines", Dir: "."}}
	for name, text := range map[string]string{
		"clean":       clean,
		"BOM":         "\ufeff" + clean,
		"UTF-16":      utf16,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n"),
		"no newline":  strings.TrimSpace(clean),
		"numeric id":  strings.ReplaceAll(clean, `"12345678901234567891"`, "12345678901234567891"),
		"letter case": strings.NewReplacer(`"id"`, `"ID"`, `"prompt"`, `"Prompt"`).Replace(clean),
		"null cwd":    strings.ReplaceAll(clean, "}", `,"cwd":null}`),
	} {
		tasks, results := files(t, text, "")
		b := open(t, tasks, results)
		for i := range b.Pending {
			b.Pending[i].Line = 0
		}
		if diff := cmp.Diff(want, b.Pending); diff != "" || b.Warnings != nil {
			t.Errorf("%s: %q %s", name, b.Warnings, diff)
		}
	}
}

func TestEveryBadTaskIsNamedByLine(t *testing.T) {
	bad := [][2]string{
		{`{"id":1,"prompt":"x"}`, `duplicate id "1", first used on line 1`},
		{`{"id":true,"prompt":"x"}`, `"id" must be a string`},
		{`{"id":"a","prompt":" "}`, `"prompt" is missing or empty`},
		{`{"id":"b","prompt":["x"]}`, `"prompt" must be a string`},
		{`{"id":"c","prompt":"x","cwd":3}`, `"cwd" must be a string`},
		{`{"id":"d","ID":"e","prompt":"x"}`, `the key "id" appears twice`},
		{`{"id":"f","prompt":"x"},`, `bad JSON at byte 24`},
		{`{"id":"g","prompt":"x`, `bad JSON`},
		{`[{"id":"h","prompt":"x"}]`, `not a JSON object`},
		{"{}\r{}", `bad JSON at byte 4: invalid character '{' after top-level value; lines must end in LF or CRLF`},
		{`null`, `not a JSON object`},
	}
	text := tasksOf("1") + "\n"
	for _, line := range bad {
		text += line[0] + "\n"
	}
	tasks, results := files(t, text, "")
	_, err := openFiles(tasks, results, "")
	for i, line := range bad {
		if want := fmt.Sprintf("%s: line %d: %s", tasks, i+3, line[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
	if _, err := os.Stat(results); err == nil {
		t.Error("a results file was made")
	}
}

func TestAFloodOfBadTasksIsCutShort(t *testing.T) {
	tasks, results := files(t, strings.Repeat("{}\n", 1000), "")
	if _, err := openFiles(tasks, results, ""); err == nil || !strings.HasSuffix(err.Error(), "and 980 more") {
		t.Errorf("got %v", err)
	}
}

func TestAMisspeltKeyIsPointedOut(t *testing.T) {
	tasks, results := files(t, `{"id":"a","prompt":"x","cdw":"/"}`, "")
	if b := open(t, tasks, results); len(b.Warnings) != 1 || !strings.Contains(b.Warnings[0], `"cdw"`) {
		t.Errorf("warnings: %q", b.Warnings)
	}
}

func TestOnlyPendingTasksNeedTheirDirectory(t *testing.T) {
	tasks, results := files(t, tasksOf("a")+`{"id":"b","prompt":"x","cwd":"gone"}`, "")
	dir := filepath.Dir(tasks)
	if _, err := openFiles(tasks, results, dir); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("line 2: directory %q", filepath.Join(dir, "gone"))) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(results); err == nil {
		t.Error("a results file was made")
	}
	write(t, results, `{"id":"a","status":"ok"}`)
	if _, err := openFiles(tasks, results, dir); err == nil || read(t, results) != `{"id":"a","status":"ok"}` {
		t.Errorf("got %v and %q", err, read(t, results))
	}
	write(t, results, `{"id":"b","status":"ok"}`)
	if got := pending(open(t, tasks, results)); got != "a" {
		t.Errorf("pending: %s", got)
	}
}

// The sample stands for the files that users keep. Never edit it: add another.
func TestResultsOfVersion1StillOpen(t *testing.T) {
	sample := strings.ReplaceAll(read(t, "testdata/results-v1.jsonl"), "\r\n", "\n")
	for _, saved := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n\r\n")} {
		tasks, results := files(t, tasksOf("docs", "7", "long", "slow", "late", "new"), saved)
		if b := open(t, tasks, results); pending(b) != "long slow late new" || b.Skipped != 2 || read(t, results) != saved {
			t.Errorf("pending %q, skipped %d, file %q", pending(b), b.Skipped, read(t, results))
		}
	}
	tasks, results := files(t, "", "")
	b := open(t, tasks, results)
	for line := range strings.Lines(sample) {
		var r Result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		if err := b.journal.append(r); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(sample, read(t, results)); diff != "" {
		t.Errorf("results are written differently now:\n%s", diff)
	}
}

func TestAFileCutAtAnyByteKeepsEveryWholeResult(t *testing.T) {
	lines := []string{`{"id":"a","status":"ok","text":"é \"prompt\": \u001b}","empty":true}` + "\n", `{"id":"b","status":"ok","text":"€"}` + "\n"}
	whole := lines[0] + lines[1]
	tasks, results := files(t, tasksOf("a", "b"), "")
	for cut := range len(whole) + 1 {
		wantFile, wantPending := "", "a b"
		if cut >= len(whole)-1 {
			wantFile, wantPending = whole, ""
		} else if cut >= len(lines[0])-1 {
			wantFile, wantPending = lines[0], "b"
		}
		tails := []string{""}
		if cut > len(lines[0]) && cut < len(whole)-1 {
			tails = append(tails, "\x00\x00\x00", "\r\n\r\n") // after a power cut, and after an editor
		}
		for _, tail := range tails {
			write(t, results, whole[:cut]+tail)
			b := open(t, tasks, results)
			if got := read(t, results); got != wantFile || pending(b) != wantPending {
				t.Errorf("%q: left %q, pending %q", whole[:cut]+tail, got, pending(b))
			}
			if torn := cut > len(wantFile); torn != (len(b.Warnings) == 1) {
				t.Errorf("%q: warnings %q", whole[:cut]+tail, b.Warnings)
			}
			_ = b.Close()
		}
	}
}

func TestAnotherKindOfFileIsRefusedAndLeftAlone(t *testing.T) {
	const ok = `{"id":"a","status":"ok","text":""}` + "\n"
	for text, want := range map[string]string{
		"notes with no newline":                      "line 1",
		"# Title\n\nProse.\n":                        "line 1",
		"\x00\x00\x00":                               "line 1",
		"{\n  \"id\": \"a\"\n}\n":                    "line 1",
		`{"name":"cut sh`:                            "line 1",
		`{"id":"a","prompt":"a task cut sh`:          "line 1",
		`{"id":"a","prompt":"x"}`:                    `"status" is missing`,
		`{"id":"a","prompt":"x","status":"ok"}`:      `"text" is missing`,
		`{"id":1,"status":"shipped"}`:                `"text" is missing`,
		ok + `{"id":"b","sta` + "\n" + ok:            "line 2",
		ok + "a note of the user's":                  "line 2",
		ok + `{"id":"b"}`:                            "line 2",
		strings.Replace(ok, "}", `,"version":2}`, 1): "needs a later release",
	} {
		tasks, results := files(t, tasksOf("a"), text)
		if _, err := openFiles(tasks, results, ""); err == nil || !strings.Contains(err.Error(), want) || read(t, results) != text {
			t.Errorf("%q: got %v, want %s; the file is now %q", text, err, want, read(t, results))
		}
	}
}

func TestResultsGoOnlyIntoARegularFileOfTheirOwn(t *testing.T) {
	tasks, link := files(t, "", "") // empty, so that it would pass for results
	if err := os.Link(tasks, link); err != nil {
		t.Fatal(err)
	}
	for results, want := range map[string]string{tasks: "task file", link: "task file", t.TempDir(): "regular file", os.DevNull: "regular file"} {
		if _, err := openFiles(tasks, results, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", results, err, want)
		}
	}
}

func TestOneBatchAtATimeHasAResultsFile(t *testing.T) {
	tasks, results := files(t, tasksOf("a"), "")
	first := open(t, tasks, results)
	const halfWritten = `{"id":"a","st`
	if err := first.journal.write([]byte(halfWritten)); err != nil {
		t.Fatal(err)
	}
	if _, err := openFiles(tasks, results, ""); err == nil || !strings.Contains(err.Error(), "another batch") || read(t, results) != halfWritten {
		t.Errorf("got %v and %q", err, read(t, results))
	}
	_ = first.Close()
	open(t, tasks, results)
}

func FuzzResultsAreRefusedUntouchedOrLoseAtMostTheirLastLine(f *testing.F) {
	f.Add([]byte(read(f, "testdata/results-v1.jsonl") + `{"id":"x`))
	f.Add([]byte("\ufeff{\"id\":1,\"status\":\"ok\"}\r\n\n{"))
	tasks, results := files(f, tasksOf("a"), "")
	f.Fuzz(func(t *testing.T, before []byte) {
		write(t, results, string(before))
		b, err := openFiles(tasks, results, "")
		after := []byte(read(t, results))
		if err != nil {
			if !bytes.Equal(before, after) {
				t.Fatalf("refused, and changed to %q", after)
			}
			return
		}
		_ = b.Close()
		lost, kept := bytes.CutPrefix(append(before, '\n'), after)
		if !kept || bytes.Contains(bytes.Trim(lost, " \t\r\n\v\f\u0085\u00a0\ufeff"), []byte("\n{")) {
			t.Fatalf("changed to %q", after)
		}
		if again := open(t, tasks, results); again.Warnings != nil || read(t, results) != string(after) {
			t.Fatalf("opening it again gave %q and %q", again.Warnings, read(t, results))
		}
	})
}
