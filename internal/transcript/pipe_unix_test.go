//go:build unix

package transcript

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/internal/redact"
)

func TestPipeThatIsNotReadEndsTheRecording(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	w, err := Create(path, new(redact.Store))
	if err != nil {
		t.Fatal(err)
	}
	if w.file.SetWriteDeadline(time.Time{}) != nil {
		_ = w.Close()
		t.Skip("this system's named pipes take no deadline")
	}
	w.timeout = time.Millisecond
	w.Record(Agent, bytes.Repeat([]byte("x "), 1<<17))
	if err := w.Close(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("error = %v, want the deadline", err)
	}
}
