package stdio

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const tailSize = 4 << 10

// A tail keeps the end of what is written to it.
type tail struct {
	copyTo io.Writer // may be nil

	mu      sync.Mutex
	buf     []byte
	dropped bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	keep := p[max(0, len(p)-tailSize):]
	over := max(0, len(t.buf)+len(keep)-tailSize)
	t.dropped = t.dropped || over > 0 || len(keep) < len(p)
	t.buf = append(t.buf[:copy(t.buf, t.buf[over:])], keep...)
	t.mu.Unlock()
	if t.copyTo != nil {
		_, _ = t.copyTo.Write(p)
	}
	return len(p), nil
}

// String starts at a word where it can, so that a cut leaves no part of a
// character, nor part of a secret that redaction would then fail to match.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.buf
	if i := bytes.IndexAny(text[:len(text)/2], " \n"); t.dropped && i >= 0 {
		text = text[i+1:]
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}
