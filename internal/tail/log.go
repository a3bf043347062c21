package tail

import (
	"bytes"
	"strings"
	"sync"
)

const (
	// gap stands for the frames that were left out of a stack trace.
	gap = "    …\n"
	// maxFrameBytes is the longest frame that is kept of a shortened trace.
	maxFrameBytes = 200
)

// A Log keeps the end of a program's diagnostics, as [Shorten] does for the
// whole of them. It is safe for concurrent use.
type Log struct {
	Limit int

	mu   sync.Mutex
	data []byte
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.data = append(l.data, p...); len(l.data) > l.Limit+l.Limit/4 {
		l.data, _ = shorten(l.data, l.Limit)
	}
	return len(p), nil
}

// String returns valid UTF-8 of at most Limit bytes.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, _ := Shorten(string(l.data), l.Limit)
	return text
}

// Shorten returns text as valid UTF-8 of at most limit bytes. It first leaves
// out the middle of each stack trace, so that a trace does not push out the
// error above it. If that is not enough it drops the beginning, and reports so.
func Shorten(text string, limit int) (_ string, cut bool) {
	data, cut := shorten([]byte(strings.ToValidUTF8(text, "\uFFFD")), limit)
	return string(data), cut
}

// shorten reuses the memory of data.
func shorten(data []byte, limit int) (_ []byte, cut bool) {
	if len(data) > limit {
		data = append(data[:0], withoutFrames(data)...)
	}
	if len(data) <= limit {
		return data, false
	}
	// A cut within a word could leave part of a secret, which redaction would miss.
	end := fromCharacter(data[len(data)-limit:])
	if i := bytes.IndexAny(end[:len(end)/2], " \n"); i >= 0 {
		end = end[i+1:]
	}
	return append(data[:0], end...), true
}

// withoutFrames keeps the first two and the last of each run of frames. Most
// languages print the innermost frame first, and Python prints it last.
func withoutFrames(data []byte) []byte {
	kept := make([]byte, 0, len(data))
	var run [][]byte
	endRun := func() {
		for i, frame := range run {
			if len(frame) <= maxFrameBytes && (i < 2 || i == len(run)-1) && string(frame) != gap {
				kept = append(kept, frame...)
			} else if !bytes.HasSuffix(kept, []byte(gap)) {
				kept = append(kept, gap...)
			}
		}
		run = run[:0]
	}
	for line := range bytes.Lines(data) {
		if isFrame(line) {
			run = append(run, line)
		} else {
			endRun()
			kept = append(kept, line...)
		}
	}
	endRun()
	return kept
}

// isFrame reports whether a whole line may be part of a stack trace. Such lines
// are indented or blank, but for those in which Go names a goroutine or a function.
func isFrame(line []byte) bool {
	text, whole := bytes.CutSuffix(line, []byte("\n"))
	text = bytes.TrimSuffix(text, []byte("\r"))
	function, _, called := bytes.Cut(text, []byte("("))
	return whole && (len(text) == 0 || text[0] == ' ' || text[0] == '\t' ||
		bytes.HasPrefix(text, []byte("goroutine ")) || bytes.HasPrefix(text, []byte("created by ")) ||
		called && text[len(text)-1] == ')' && !bytes.ContainsAny(function, " :"))
}
