package stdio

import (
	"io"
	"log/slog"
	"strings"

	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/internal/tail"
)

const tailSize = 4 << 10

// A stderrTail keeps the end of a child's standard error.
type stderrTail struct {
	kept   tail.Buffer
	copyTo io.Writer    // may be nil
	log    *slog.Logger // for a panic in copyTo
}

func newStderrTail() stderrTail { return stderrTail{kept: tail.Buffer{Limit: tailSize}} }

func (t *stderrTail) Write(p []byte) (int, error) {
	_, _ = t.kept.Write(p)
	if t.copyTo != nil && !recovery.Call(t.log, "Stderr", func() { _, _ = t.copyTo.Write(p) }) {
		t.copyTo = nil
	}
	return len(p), nil
}

// String starts at a word where it can, so that a cut leaves no part of a
// secret that redaction would then fail to match.
func (t *stderrTail) String() string {
	text, cut := t.kept.Text(true)
	if i := strings.IndexAny(text[:len(text)/2], " \n"); cut && i >= 0 {
		return text[i+1:]
	}
	return text
}
