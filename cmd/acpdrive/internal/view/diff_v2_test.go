package view

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/filechange"
)

func TestADiffWithNoTextIsNotShownAsAnEmptyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte("kept\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, note := range map[string]filechange.Note{
		" (its text is not given)":             {Operation: "modify", NoText: true},
		" (move to /g, its text is not given)": {Operation: "move", NewPath: "/g", NoText: true},
	} {
		if lines := describeDiff(&acp.Diff{Path: path, OldText: new(""), Meta: note.Meta()}, nil); len(lines) != 1 || lines[0].Text != path+want {
			t.Errorf("got %+v, want only the heading %q", lines, path+want)
		}
	}
}
