package console

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// A Style is a look that text has on a terminal with colour.
type Style string

// The styles, by their SGR parameters.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// A Line is a message for people.
type Line struct {
	// Mark is the program's own prefix, with any space after it. The rows
	// after the first are indented by its width.
	Mark      string
	MarkStyle Style
	// Text may come from anywhere. Its newlines start rows, and its other
	// control characters are spelled out.
	Text      string
	TextStyle Style
}

func (c *Console) paint(style Style, text string) string {
	if !c.colour || style == "" || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[m"
}

// rows lays lines out, wrapped at width unless that is 0.
func (c *Console) rows(width int, lines ...Line) (rows []string) {
	for _, l := range lines {
		mark, indent := c.paint(l.MarkStyle, l.Mark), runewidth.StringWidth(l.Mark)
		for text := range strings.SplitSeq(l.Text, "\n") {
			if text = visible(text); width > 0 {
				text = runewidth.Wrap(text, max(2, width-indent))
			}
			for row := range strings.SplitSeq(text, "\n") {
				rows = append(rows, mark+c.paint(l.TextStyle, row))
				mark = strings.Repeat(" ", indent)
			}
		}
	}
	return rows
}

// visible returns text in a form whose width is known.
func visible(text string) string { return plain.Line(strings.ReplaceAll(text, "\t", "    ")) }
