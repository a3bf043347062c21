package recent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The sample stands for the notes that users have. Never edit it: add another.
func TestNotesOfVersion1StillOpen(t *testing.T) {
	got, err := read("testdata/note-v1.json")
	must(t, err)
	want := Session{
		Version: 1, Agent: "claude", UsedAt: time.Date(2026, 3, 4, 5, 6, 7, 5e8, time.UTC), Prompt: "Review this.", Reply: "It looks fine.",
		Bookmark: driver.Bookmark{
			Version: 1, Agent: "some-agent", SessionID: "s-1", Dir: "/work/app", AdditionalDirs: []string{"/work/lib"},
			Mode: "plan", Model: "large", Options: map[acp.SessionConfigID]string{"effort": "high"},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestANoteIsBoundedAndFoundThroughALink(t *testing.T) {
	store, dir, link := In(t.TempDir()), t.TempDir(), filepath.Join(t.TempDir(), "link")
	if os.Symlink(dir, link) != nil {
		link = filepath.Join(dir, ".")
	} else if target, err := filepath.EvalSymlinks(link); err != nil || target == link { // as under Wine
		link = dir
	}
	long := "a" + strings.Repeat("é", maxText) + "z"
	must(t, store.Save(Session{Bookmark: driver.Bookmark{SessionID: "../../escape", Dir: dir}, Prompt: long, Reply: long}))
	notes, problems := store.List(link)
	if len(notes) != 1 || problems != nil {
		t.Fatalf("got %d notes and %v", len(notes), problems)
	}
	if n := notes[0]; n.Prompt[0] != 'a' || !strings.HasSuffix(n.Reply, "z") || len(n.Prompt+n.Reply) > 2*maxText+6 || strings.ContainsRune(n.Prompt+n.Reply, utf8.RuneError) {
		t.Errorf("kept %q and %q", n.Prompt, n.Reply)
	}
}

func TestABadNoteIsNamedAndHidesNoOther(t *testing.T) {
	store := In(t.TempDir())
	must(t, store.Save(Session{Bookmark: driver.Bookmark{SessionID: "good"}}))
	must(t, os.WriteFile(filepath.Join(store.dir, "a.json"), []byte(`{"vers`), 0o600))
	must(t, os.WriteFile(filepath.Join(store.dir, "b.json"), []byte(`{"version":2,"bookmark":{"sessionId":"x"}}`), 0o600))
	notes, problems := store.List("")
	if text := fmt.Sprint(problems); len(notes) != 1 || !strings.Contains(text, "a.json") || !strings.Contains(text, "needs a later release") {
		t.Errorf("got %v and %s", notes, text)
	}
}

func TestTheOldestNotesMakeRoom(t *testing.T) {
	store, old := In(t.TempDir()), time.Now().Add(-time.Hour)
	must(t, os.MkdirAll(store.dir, 0o700))
	for i := range maxNotes {
		path := filepath.Join(store.dir, fmt.Sprint(i))
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Chtimes(path, old, old))
	}
	must(t, store.Save(Session{Bookmark: driver.Bookmark{SessionID: "new"}}))
	files, _ := os.ReadDir(store.dir)
	if notes, _ := store.List(""); len(notes) != 1 || len(files) > maxNotes {
		t.Errorf("%d files are left, with the notes %v", len(files), notes)
	}
}
