package console

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	keyEnd        key = "\x04" // Ctrl-D
	keyPasteBegin key = "\x1b[200~"
	keyPasteEnd   key = "\x1b[201~"
)

// An editor turns keys into a text of any length. The one in x/term drops what
// passes 4,096 characters, and takes each to be one column wide.
type editor struct {
	text   []rune
	cursor int

	history  []string
	recalled int    // how far back in history the text is from
	draft    string // the text before anything was recalled
	pasting  bool
	previous key
}

// press applies a key, and reports whether it enters the text.
func (e *editor) press(k key) (entered bool) {
	crlf := e.previous == "\r" && k == "\n"
	switch e.previous = k; {
	case crlf:
	case k == keyPasteBegin, k == keyPasteEnd:
		e.pasting = k == keyPasteBegin
	case k == "\x1b\r", e.pasting && (k == "\r" || k == "\n"): // Alt-Enter, or pasted
		e.insert('\n')
	case k == "\r", k == "\n":
		return true
	default:
		if r, _ := utf8.DecodeRuneInString(string(k)); r == '\t' || !unicode.IsControl(r) {
			e.insert(r)
		} else if !e.pasting {
			e.command(k)
		}
	}
	return false
}

func (e *editor) command(k key) {
	left, right := max(e.cursor-1, 0), min(e.cursor+1, len(e.text))
	switch k {
	case "\x1b[D", "\x1bOD", "\x02": // left, Ctrl-B
		e.cursor = left
	case "\x1b[C", "\x1bOC", "\x06": // right, Ctrl-F
		e.cursor = right
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x01": // Home, Ctrl-A
		e.cursor = 0
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x05": // End, Ctrl-E
		e.cursor = len(e.text)
	case "\x1b[A", "\x1bOA", "\x10": // up, Ctrl-P
		if start := e.lineStart(e.cursor); start > 0 {
			e.moveToLine(start - 1)
		} else {
			e.recall(e.recalled + 1)
		}
	case "\x1b[B", "\x1bOB", "\x0e": // down, Ctrl-N
		if end := e.lineEnd(e.cursor); end < len(e.text) {
			e.moveToLine(end + 1)
		} else {
			e.recall(e.recalled - 1)
		}
	case "\x7f", "\b": // Backspace
		e.cut(left, e.cursor)
	case "\x1b[3~", keyEnd: // Delete
		e.cut(e.cursor, right)
	case "\x15": // Ctrl-U
		e.cut(0, e.cursor)
	case "\x0b": // Ctrl-K
		e.cut(e.cursor, len(e.text))
	case "\x17": // Ctrl-W
		for left > 0 && (unicode.IsSpace(e.text[left]) || !unicode.IsSpace(e.text[left-1])) {
			left--
		}
		e.cut(left, e.cursor)
	}
}

// lineStart returns where the line that holds position at begins.
func (e *editor) lineStart(at int) int {
	for at > 0 && e.text[at-1] != '\n' {
		at--
	}
	return at
}

// lineEnd returns where the line that holds position at ends, before its newline.
func (e *editor) lineEnd(at int) int {
	for at < len(e.text) && e.text[at] != '\n' {
		at++
	}
	return at
}

// moveToLine moves the cursor to the line that holds position at. It keeps its
// column if the line is long enough.
func (e *editor) moveToLine(at int) {
	e.cursor = min(e.lineStart(at)+e.cursor-e.lineStart(e.cursor), e.lineEnd(at))
}

func (e *editor) insert(r rune) {
	e.text = slices.Insert(e.text, e.cursor, r)
	e.cursor++
}

func (e *editor) cut(from, to int) { e.text, e.cursor = slices.Delete(e.text, from, to), from }

func (e *editor) set(text string) {
	e.text = []rune(text)
	e.cursor = len(e.text)
}

func (e *editor) recall(back int) {
	if back < 0 || back > len(e.history) {
		return
	}
	if e.recalled == 0 {
		e.draft = string(e.text)
	}
	if e.recalled = back; back == 0 {
		e.set(e.draft)
	} else {
		e.set(e.history[len(e.history)-back])
	}
}
