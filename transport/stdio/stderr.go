package stdio

import (
	"io"
	"log/slog"

	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/internal/tail"
)

const tailSize = 4 << 10

// A stderrTail keeps the end of a child's standard error.
type stderrTail struct {
	kept   tail.Log
	copyTo io.Writer    // may be nil
	log    *slog.Logger // for a panic in copyTo
}

func newStderrTail() stderrTail { return stderrTail{kept: tail.Log{Limit: tailSize}} }

func (t *stderrTail) Write(p []byte) (int, error) {
	_, _ = t.kept.Write(p)
	if t.copyTo != nil && !recovery.Call(t.log, "Stderr", func() { _, _ = t.copyTo.Write(p) }) {
		t.copyTo = nil
	}
	return len(p), nil
}

func (t *stderrTail) String() string { return t.kept.String() }
