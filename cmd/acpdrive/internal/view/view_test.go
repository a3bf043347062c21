package view

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
)

// squeeze returns the lines with single spaces, and without the folder's name.
func squeeze(lines []console.Line, dir string) (rows []string) {
	for _, l := range lines {
		rows = append(rows, strings.Join(strings.Fields(strings.ReplaceAll(l.Mark+l.Text, dir+string(filepath.Separator), "")), " "))
	}
	return rows
}

func TestAnEditIsShownAsNumberedHunks(t *testing.T) {
	var old string
	for i := 1; i <= 300; i++ {
		old += fmt.Sprintf("L%d\n", i)
	}
	dir, edited := t.TempDir(), strings.NewReplacer("L2\n", "two\nmore\n", "L299\n", "").Replace(old)
	for name, text := range map[string]string{"f": old, "binary": "\xff\x00"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	hunks := []string{"1 L1", "2 - L2", "2 + two", "3 + more", "4 L3", "5 L4", "6 L5", "…", "297 L296", "298 L297", "299 L298", "299 - L299", "300 L300"}
	for _, test := range []struct {
		diff acp.Diff
		want []string
	}{
		{acp.Diff{Path: "f", OldText: &old, NewText: edited}, append([]string{"f"}, hunks...)},
		{acp.Diff{Path: "f", NewText: edited}, append([]string{"f (overwritten)"}, hunks...)},
		{acp.Diff{Path: "f", OldText: new("L150\nL151"), NewText: "L150\nx"}, []string{"f", "148 L148", "149 L149", "150 L150", "151 - L151", "151 + x", "152 L152", "153 L153", "154 L154"}},
		{acp.Diff{Path: "f", OldText: new("300"), NewText: "ast"}, []string{"f", "297 L297", "298 L298", "299 L299", "300 - L300", "300 + Last"}},
		{acp.Diff{Path: "new", NewText: "a\n"}, []string{"new (new file)", "1 + a"}},
		{acp.Diff{Path: "new", OldText: new("a\n"), NewText: "a"}, []string{"new", "1 - a", "1 + a", "(the final newline is added or removed)"}},
		{acp.Diff{Path: "binary", NewText: "a"}, []string{"binary (what it replaces cannot be shown: 2 bytes, too many or not text)", "1 + a"}},
	} {
		test.diff.Path = filepath.Join(dir, test.diff.Path)
		// The input repeats the diff, as Claude's does.
		input, _ := json.Marshal(map[string]*string{"file_path": &test.diff.Path, "content": &test.diff.NewText})
		lines := describeCall(&acp.ToolCall{Title: "Edit", RawInput: input, Content: []acp.ToolCallContent{&test.diff}}, nil)
		if diff := cmp.Diff(test.want, squeeze(lines[1:], dir)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOptionsHaveTheSameNumbersForEveryAgent(t *testing.T) {
	got := map[int]acp.PermissionOptionID{}
	for number, option := range numberOptions([]acp.PermissionOption{
		{OptionID: "always", Kind: acp.AllowAlways}, {OptionID: "odd", Kind: "maybe"}, {OptionID: "all tools", Kind: acp.AllowAlways},
		{OptionID: "no", Kind: acp.RejectOnce}, {OptionID: "once", Kind: acp.AllowOnce},
	}) {
		got[number] = option.OptionID
	}
	if diff := cmp.Diff(map[int]acp.PermissionOptionID{1: "once", 2: "always", 3: "no", 5: "all tools"}, got); diff != "" {
		t.Error(diff)
	}
}
