package teardown

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
)

const v1Tree = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"

// v1Receipt is a file that every later release must open. Never change it.
func v1Receipt(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/receipt-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func putReceipt(t testing.TB, dir, tree, text string) string {
	t.Helper()
	path := receipt.Path(dir, tree)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVersion1ReceiptStaysReadable(t *testing.T) {
	want := receipt.Data{
		Version:       1,
		Marker:        "5d41c7a09b3e62f8." + v1Tree,
		Command:       "gemini",
		Created:       time.Date(2026, 12, 25, 11, 30, 0, 123e6, time.UTC),
		Realm:         proc.Realm{Boot: "7b1f4c52-9d0e-4a36-8c57-2e6f1a9b3d40", Namespace: "pid:[4026531836]"},
		Owner:         proc.Identity{PID: 4100, Start: 91200, Unique: 52001},
		Leader:        proc.Identity{PID: 4107, Start: 91203, Unique: 52008},
		KeepSurvivors: true,
	}
	v1 := v1Receipt(t)
	for name, text := range map[string]string{
		"as written":         v1,
		"with a later field": strings.Replace(v1, "{", `{"later":[1],`, 1),
		"saved by an editor": "\uFEFF\r\n" + strings.ReplaceAll(v1, ",", ",\r\n"),
	} {
		got, err := receipt.Parse([]byte(text), v1Tree)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(receipt.Data{})); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestReceiptFromAnotherBootIsStale(t *testing.T) {
	dir := t.TempDir()
	path := putReceipt(t, dir, v1Tree, v1Receipt(t))
	findings, err := Inspect(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(findings)
	if err != nil {
		t.Fatal(err)
	}
	quoted, _ := json.Marshal(path)
	want := `[{"verdict":"stale","pid":4107,"command":"gemini","started":"2026-12-25T11:30:00.123Z","ownerPid":4100,"receipt":` +
		string(quoted) + `,"diagnostic":"it is from another boot"}]`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if findings, err = Reap(t.Context(), dir, nil); err != nil || len(findings) != 1 || !findings[0].Removed {
		t.Errorf("Reap = %+v, %v", findings, err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the receipt is still there")
	}
}

func TestBadReceiptIsReportedAndKeptAndStopsNoOther(t *testing.T) {
	v1 := v1Receipt(t)
	edit := func(old, replacement string) string { return strings.Replace(v1, old, replacement, 1) }
	for _, test := range []struct{ name, text, want string }{
		{"empty", "", "corrupt"},
		{"cut short", v1[:len(v1)/2], "corrupt"},
		{"null", "null", "no format version"},
		{"huge", v1 + strings.Repeat(" ", receipt.MaxSize), "larger than 64 KiB"},
		{"newer", `{"version":2,"owner":"anything"}`, "has format 2 and this release reads up to 1"},
		{"renamed", edit(v1Tree, "00"), "does not match its file name"},
		{"no boot", edit(`"boot"`, `"x"`), "no boot id"},
		{"no owner", edit(`"owner"`, `"x"`), "no valid owner"},
		{"everyone", edit("4107", "-1"), "leader is not valid"},
		{"own group", edit("4107", "0"), "leader is not valid"},
		{"everyone in 32 bits", edit("4107", "4294967295"), "corrupt"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			path := putReceipt(t, dir, v1Tree, test.text)
			putReceipt(t, dir, "ff", edit(v1Tree, "ff"))
			findings, err := Reap(t.Context(), dir, nil)
			if err != nil || len(findings) != 2 {
				t.Fatalf("Reap = %+v, %v", findings, err)
			}
			if bad := findings[0]; bad.Verdict != VerdictFailure || bad.Receipt != path || !strings.Contains(bad.Diagnostic, test.want) {
				t.Errorf("got %+v, want a failure with %q", bad, test.want)
			}
			if text, err := os.ReadFile(path); err != nil || string(text) != test.text {
				t.Errorf("the receipt was not kept: %v", err)
			}
			if !findings[1].Removed {
				t.Errorf("the other receipt: %+v", findings[1])
			}
		})
	}
}

func TestMissingStateFolderHasNoFindingsAndIsNotCreated(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	if findings, err := Reap(t.Context(), dir, nil); err != nil || findings == nil || len(findings) > 0 {
		t.Errorf("Reap = %#v, %v", findings, err)
	}
	if _, err := os.Stat(filepath.Dir(dir)); err == nil {
		t.Error("the folder was created")
	}
}

func TestUnusableStateFolderIsAnError(t *testing.T) {
	file := putReceipt(t, t.TempDir(), "file", "")
	for _, dir := range []string{"", file} {
		if findings, err := Inspect(t.Context(), dir, nil); err == nil {
			t.Errorf("Inspect(%q) = %v", dir, findings)
		}
	}
}

func TestReapRemovesOnlyOldDrafts(t *testing.T) {
	dir := t.TempDir()
	folder := filepath.Dir(putReceipt(t, dir, v1Tree, v1Receipt(t)))
	for name, age := range map[string]time.Duration{"old.json.tmp": 2 * time.Hour, "new.json.tmp": 0, "notes.txt": 2 * time.Hour} {
		path, when := filepath.Join(folder, name), time.Now().Add(-age)
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, when, when); err != nil {
			t.Fatal(err)
		}
	}
	if findings, err := Reap(t.Context(), dir, nil); err != nil || len(findings) != 1 {
		t.Errorf("Reap = %+v, %v", findings, err)
	}
	left, _ := filepath.Glob(filepath.Join(folder, "*"))
	if diff := cmp.Diff([]string{filepath.Join(folder, "new.json.tmp"), filepath.Join(folder, "notes.txt")}, left); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDefaultStateDir(t *testing.T) {
	home := t.TempDir()
	want := func(parts ...string) {
		t.Helper()
		if got, err := DefaultStateDir(); err != nil || got != filepath.Join(parts...) {
			t.Errorf("got %q, %v; want %q", got, err, filepath.Join(parts...))
		}
	}
	t.Setenv("ACPDRIVE_STATE_DIR", filepath.Join(home, "named"))
	want(home, "named")

	t.Setenv("ACPDRIVE_STATE_DIR", "")
	t.Setenv("HOME", home)
	t.Setenv("LocalAppData", home)
	t.Setenv("XDG_STATE_HOME", home)
	if runtime.GOOS == "darwin" {
		want(home, "Library", "Application Support", "acpdrive")
	} else {
		want(home, "acpdrive")
	}
	t.Setenv("XDG_STATE_HOME", "relative")
	if runtime.GOOS == "linux" {
		want(home, ".local", "state", "acpdrive")
	}

	t.Setenv("HOME", "")
	t.Setenv("LocalAppData", "")
	if _, err := DefaultStateDir(); err == nil || !strings.Contains(err.Error(), "set ACPDRIVE_STATE_DIR") {
		t.Errorf("with no home: %v", err)
	}
}

func FuzzReceiptNeverNamesAGroup(f *testing.F) {
	f.Add(v1Receipt(f))
	f.Fuzz(func(t *testing.T, text string) {
		d, err := receipt.Parse([]byte(text), v1Tree)
		if err == nil && (int32(d.Owner.PID) <= 0 || int32(d.Leader.PID) < 0 || !strings.HasSuffix(string(d.Marker), v1Tree)) {
			t.Errorf("accepted %+v", d)
		}
	})
}
