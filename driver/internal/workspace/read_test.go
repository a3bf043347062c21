package workspace_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

func fileWith(t testing.TB, text string) (workspace.Workspace, workspace.File) {
	t.Helper()
	dir := t.TempDir()
	w := workspace.New(dir)
	file, err := w.Locate(filepath.Join(dir, "f"))
	if err == nil {
		err = file.Write(t.Context(), text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return w, file
}

func TestWindowsAgreeWithSplittingTheWholeFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, 60)
	for i := range lines {
		lines[i] = strings.Repeat("é", random.IntN(1<<random.IntN(17))) + []string{"\n", "\r\n"}[i%2]
	}
	lines = append(lines, "no newline")
	w, file := fileWith(t, strings.Join(lines, ""))
	for range 200 {
		skip, count := random.IntN(70), random.IntN(70)
		want := strings.Join(lines[min(skip, len(lines)):min(skip+count, len(lines))], "")
		window := workspace.Window{Skip: int64(skip), Lines: int64(count), MaxBytes: len(want)}
		got, err := file.Read(t.Context(), window)
		if short, _ := w.Read(t.Context(), file.Path(), window); got != want || short != want || err != nil {
			t.Fatalf("%d lines after %d: got %d bytes and error %v, want %d bytes", count, skip, len(got), err, len(want))
		}
	}
}

func TestAnAbandonedWriteLeavesNoTrace(t *testing.T) {
	_, file := fileWith(t, "old")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := file.Write(ctx, "new"); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want context.Canceled", err)
	}
	text, _ := os.ReadFile(file.Path())
	if files, _ := os.ReadDir(filepath.Dir(file.Path())); string(text) != "old" || len(files) != 1 {
		t.Errorf("the file holds %q, and its directory %v", text, files)
	}
}

func BenchmarkRead4KB(b *testing.B) {
	w, file := fileWith(b, strings.Repeat("x", 4<<10))
	path := file.Path()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := w.Read(b.Context(), path, workspace.Window{Lines: workspace.All, MaxBytes: 1 << 20}); err != nil {
			b.Fatal(err)
		}
	}
}
