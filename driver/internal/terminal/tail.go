package terminal

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// A tail keeps the last bytes written to it, in at most twice their space.
type tail struct {
	limit int

	mu      sync.Mutex
	data    []byte
	dropped bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	// The spare bytes make up for a character that is not yet whole.
	if keep := t.limit + utf8.UTFMax; len(t.data)-keep > keep {
		t.data, t.dropped = append(t.data[:0], fromCharacter(t.data[len(t.data)-keep:])...), true
	}
	return len(p), nil
}

// text returns at most limit bytes of valid UTF-8, and whether earlier output
// is missing. Unless final, it leaves out a character that is not yet whole.
func (t *tail) text(final bool) (string, bool) {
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
	if len(text) > t.limit {
		return fromCharacter(text[len(text)-t.limit:]), true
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
