package userfile_test

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/userfile"
)

func TestEveryWayOfSavingGivesTheSameLines(t *testing.T) {
	for name, saved := range map[string]string{
		"clean":            "é\n\nb\n",
		"no final newline": "é\n\nb",
		"CRLF":             "é\r\n\r\nb\r\n",
		"spaces":           " é \n \t\nb\n\n\n",
		"BOM":              "\ufeffé\n\nb\n",
		"joined":           "\ufeffé\n\ufeff\n\ufeffb\n",
		"UTF-16LE":         "\xff\xfe\xe9\x00\n\x00\n\x00b\x00",
		"UTF-16BE":         "\xfe\xff\x00\xe9\x00\n\x00\n\x00b",
	} {
		text, err := userfile.Text([]byte(saved))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(map[int]string{1: "é", 3: "b"}, maps.Collect(userfile.Lines(text))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOtherEncodingsAreRefusedWithFileAndLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "latin1")
	for _, mark := range []string{"", "\ufeff"} {
		if err := os.WriteFile(path, []byte(mark+strings.Repeat("line\n", 5000)+"caf\xe9 noir\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := userfile.Read(path)
		if err == nil || !strings.Contains(err.Error(), path+": line 5001: ") || !strings.Contains(err.Error(), "UTF-8") {
			t.Errorf("with the mark %q: got %v", mark, err)
		}
	}
}

func TestReadAllTakesItsLimitAndReadsLittleMore(t *testing.T) {
	const limit = 1 << 20
	for _, size := range []int{limit, limit + 1, 2 * limit} {
		path := filepath.Join(t.TempDir(), "file")
		r, w, err := os.Pipe()
		if err = errors.Join(err, os.WriteFile(path, make([]byte, size), 0o600)); err != nil {
			t.Fatal(err)
		}
		go func() {
			_, _ = w.Write(make([]byte, size)) // a failure shows in what is read
			w.Close()
		}()
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		// Of a file that is too large nothing is read, and of a pipe one byte past the limit.
		for from, wantLeft := range map[*os.File]int{file: size, r: size - limit - 1} {
			data, err := userfile.ReadAll(from, limit)
			left, _ := io.ReadAll(from)
			from.Close()
			if size == limit && (err != nil || len(data) != size) || size > limit && (err == nil || len(left) != wantLeft) {
				t.Errorf("%d bytes in %s: got %d, left %d, %v", size, from.Name(), len(data), len(left), err)
			}
		}
	}
}
