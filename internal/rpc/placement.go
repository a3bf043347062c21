package rpc

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// A placement is what the text around a message says about it. A peer may leave
// output unfinished before a frame, and it may quote a frame in a log line. Only
// the wording tells those apart, and not always.
type placement int

const (
	alone       placement = iota // but for escapes and other messages
	afterOutput                  // Loading... {frame}
	unclear                      // Loading {frame}
	quoted                       // [debug] sending {frame}
)

// introducers are the characters that can stand before a quotation.
const introducers = " \t:=<>-([]|'\"`"

// logLine matches text that starts with a tag, a time or a level, or that ends
// with a field's name, or with a word or an arrow for a message's travel.
var logLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\W*(trace|debug|info|warn|warning|error|log)\b|^\s*(\[[^\]]*\w\w[^\]]*\]|\d{2,4}[-:/]\d\d)|\w=$|` +
		`(\b(send|sending|sent|recv|received?|got|wrote|writing|request|response|message|frame)|->|<-|=>|>>|<<)\W*$`)
})

// place judges a message by the text before and after it in its line.
func place(before, after []byte) placement {
	if len(before) == 0 && len(after) == 0 {
		return alone
	}
	const window = 256
	before = before[bytes.LastIndexByte(before, '\r')+1:] // a redrawn line starts anew
	if len(before) > 2*window {
		before = append(before[:window:window], before[len(before)-window:]...)
	}
	head := plain.Strip(string(before))
	tail := strings.TrimLeft(plain.Strip(string(after[:min(len(after), window)])), " \t],")
	textBefore, textAfter := !isBlank([]byte(head)), tail != "" && !strings.HasPrefix(tail, `{"`)
	switch {
	case textAfter && (textBefore || tail[0] == '}'):
		return quoted
	case textAfter:
		return unclear
	case !textBefore:
		return alone
	case strings.TrimRight(head, introducers) == head, endsAsProgress(head):
		return afterOutput
	case logLine().MatchString(head):
		return quoted
	}
	return unclear
}

func endsAsProgress(text string) bool {
	text = strings.TrimRight(text, " \t")
	return strings.TrimRight(text, ".…%?!") != text
}
