package transcript

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/internal/redact"
)

// A Writer records frames to a file. Its methods are safe for concurrent use.
// Each frame is one write, so a host that is killed loses none.
type Writer struct {
	file    *os.File
	started time.Time
	secrets *redact.Store
	// timeout bounds a write to a pipe, whose reader would otherwise hold up
	// the connection and its teardown.
	timeout time.Duration

	mu     sync.Mutex
	closed bool
	err    error
	held   []heldOutput
}

// Create starts a transcript that only its owner can read, replacing what is
// at path. The last "*" in the file's name becomes a random string, as in
// [os.CreateTemp]. Frames are redacted by secrets, and add to it.
func Create(path string, secrets *redact.Store) (*Writer, error) {
	file, err := createPrivate(path)
	if err != nil {
		return nil, fmt.Errorf("create transcript: %w", err)
	}
	w := &Writer{file: file, started: time.Now(), secrets: secrets, timeout: 5 * time.Second}
	if w.write(header{format, version, w.started.UTC()}); w.err != nil {
		return nil, w.Close()
	}
	return w, nil
}

func createPrivate(path string) (*os.File, error) {
	if name := filepath.Base(path); strings.Contains(name, "*") {
		return os.CreateTemp(filepath.Dir(path), name)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// A device or a pipe keeps its mode. A file is emptied only once it is
	// known that it can be made private.
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		if err = file.Chmod(0o600); err == nil {
			err = file.Truncate(0)
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Name returns the path of the file.
func (w *Writer) Name() string { return w.file.Name() }

// Record appends a frame, which it does not keep. The first failure ends the
// recording and is returned by Close. After Close, Record does nothing.
func (w *Writer) Record(from Side, frame []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.err != nil {
		return
	}
	if from == Agent {
		frame = w.joinOutput(frame)
	}
	w.record(from, frame)
}

func (w *Writer) record(from Side, frame []byte) {
	if w.err != nil {
		return
	}
	line := record{Millis: float64(time.Since(w.started).Microseconds()) / 1000, From: from}
	if jsontext.Value(frame).IsValid(lenient) {
		line.Frame, w.err = w.secrets.Frame(frame)
	} else {
		line.Text = new(w.secrets.Line(strings.TrimRight(string(frame), "\r\n")))
	}
	if w.err == nil {
		w.write(line)
	}
}

func (w *Writer) write(line any) {
	var data []byte
	if data, w.err = json.Marshal(line, lenient); w.err == nil {
		_ = w.file.SetWriteDeadline(time.Now().Add(w.timeout)) // a regular file takes none
		_, w.err = w.file.Write(append(data, '\n'))
	}
}

// Close ends the transcript and reports the first failure to write it. Later
// calls return the same.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		w.release(func(heldOutput) bool { return true })
		if err := errors.Join(w.err, w.file.Close()); err != nil {
			w.err = fmt.Errorf("write transcript: %w", err)
		}
	}
	return w.err
}
