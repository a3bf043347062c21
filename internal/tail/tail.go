// Package tail keeps the end of a stream of text.
package tail

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// A Buffer keeps the last Limit bytes written to it. It is safe for concurrent
// use.
type Buffer struct {
	Limit int

	mu      sync.Mutex
	data    []byte
	dropped bool
}

func (t *Buffer) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	// The spare bytes make up for a character that is not yet whole. The slack
	// saves moving the text at every write.
	if keep := t.Limit + utf8.UTFMax; len(t.data)-keep > keep/16 {
		t.data, t.dropped = append(t.data[:0], fromCharacter(t.data[len(t.data)-keep:])...), true
	}
	return len(p), nil
}

// Size returns how many bytes the buffer holds.
func (t *Buffer) Size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.data)
}

// Text returns at most Limit bytes of valid UTF-8, and whether earlier output
// is missing. Unless final, it leaves out a character that is not yet whole.
func (t *Buffer) Text(final bool) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	data := t.data
	for i := len(data) - 1; !final && i >= max(0, len(data)-utf8.UTFMax); i-- {
		if !utf8.FullRune(data[i:]) {
			data = data[:i]
			break
		}
	}
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	if len(text) > t.Limit {
		return fromCharacter(text[len(text)-t.Limit:]), true
	}
	return text, t.dropped
}

// fromCharacter drops the remains of a character that was cut in two.
func fromCharacter[T string | []byte](text T) T {
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return text
}
