package view

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// Shorten cuts a line to at most width columns, and marks the cut.
func Shorten(line string, width int) string { return runewidth.Truncate(line, width, "…") }

// LastLines returns the last n lines of text that are not blank, without
// control sequences, and with "…" for any that come before them.
func LastLines(text string, n int) string {
	const width, enough = 200, 64 << 10
	var lines []string
	for line := range strings.Lines(plain.Strip(strings.ToValidUTF8(text[max(0, len(text)-enough):], ""))) {
		if line = strings.TrimRight(line, " \t\n"); line != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) > n {
		lines = append([]string{"…"}, lines[len(lines)-n:]...)
	}
	for i := range lines {
		lines[i] = Shorten(lines[i], width)
	}
	return strings.Join(lines, "\n")
}
