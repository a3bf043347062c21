package console

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// maxHeld bounds the unfinished line of prose that waits above a form.
const maxHeld = 2 << 10

// bottom is the part of the terminal that is redrawn. It is never wider or
// taller than the screen, so that moving up by its rows finds its top.
type bottom struct {
	status []Line
	form   *form  // takes the place of status
	held   string // prose whose line is not finished, while there is a form
	drawn  bool
	// above has the widths of the rows above the cursor. column is the cursor's,
	// or the last of its row if it is past that.
	above  []int
	column int
}

// A form is some lines and, below them, one that the user types.
type form struct {
	lines  []Line
	prompt string
	text   []rune
	cursor int
	hints  []Line // below the text, one row each
}

// SetStatus replaces the rows that tell what is going on, one for each line.
// They give way to prose until it has finished its line.
func (c *Console) SetStatus(lines ...Line) {
	lines = c.redacted(lines)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Live() && !slices.Equal(lines, c.bottom.status) {
		c.erase()
		c.bottom.status = lines
		c.draw()
	}
}

// size leaves the last column free: terminals differ in when it wraps.
func (c *Console) size() (width, height int) {
	width, height, err := term.GetSize(int(c.cfg.Stderr.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	return max(width-1, 10), max(height-1, 1)
}

func (c *Console) erase() {
	if c.bottom.drawn {
		c.err.write("\r" + move(c.rowsAboveCursor(), 'A') + "\x1b[J")
		c.bottom.drawn = false
	}
}

// rowsAboveCursor allows for a terminal that has been narrowed since the rows
// were drawn, and has wrapped them. xterm cuts them off instead.
func (c *Console) rowsAboveCursor() int {
	columns, _, err := term.GetSize(int(c.cfg.Stderr.Fd()))
	if err != nil || columns == 0 || os.Getenv("XTERM_VERSION") != "" && strings.HasPrefix(os.Getenv("TERM"), "xterm") {
		return len(c.bottom.above)
	}
	rows := c.bottom.column / columns
	for _, width := range c.bottom.above {
		rows += max(1, (width+columns-1)/columns)
	}
	return rows
}

// redraw fits the rows to a terminal whose size has changed.
func (c *Console) redraw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.draw()
}

// drawAfresh is for when a shell has had the screen, and moved the cursor.
func (c *Console) drawAfresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bottom.drawn {
		c.err.write("\n")
		c.draw()
	}
}

func (c *Console) draw() {
	b := &c.bottom
	if !c.redraws || b.form == nil && (len(b.status) == 0 || c.unfinished != noStream) {
		return
	}
	width, height := c.size()
	var rows []string
	var row, column int
	if b.form == nil {
		rows = c.rows(0, cut(width, b.status)...)
		row, rows = len(rows), append(rows, "")
	} else {
		if b.held != "" {
			rows = c.rows(width, Line{Text: b.held, TextStyle: c.unfinished.style()})
		}
		rows = append(rows, c.rows(width, b.form.lines...)...)
		var typed []string
		typed, row, column = c.typedRows(b.form, width)
		row, rows = row+len(rows), slices.Concat(rows, typed, c.rows(0, cut(width, b.form.hints)...))
	}
	top := min(row, max(0, len(rows)-height))
	rows, row = rows[top:min(len(rows), top+height)], row-top
	c.err.write(strings.Join(rows, "\n") + "\r" + move(len(rows)-1-row, 'A') + move(column, 'C'))
	widthOf := func(row string) int { return runewidth.StringWidth(plain.Strip(row)) }
	b.drawn, b.above, b.column = true, b.above[:0], max(0, min(column, widthOf(rows[row])-1))
	for _, text := range rows[:row] {
		b.above = append(b.above, widthOf(text))
	}
}

// cut shortens each line to one row.
func cut(width int, lines []Line) (short []Line) {
	for _, l := range lines {
		first, _, _ := strings.Cut(l.Text, "\n")
		l.Text = runewidth.Truncate(visible(first), width-runewidth.StringWidth(l.Mark), "…")
		short = append(short, l)
	}
	return short
}

// typedRows lays out what the user has typed, and finds the cursor in it.
func (c *Console) typedRows(f *form, width int) (rows []string, row, column int) {
	indent := runewidth.StringWidth(f.prompt)
	text, used := c.paint(Cyan, f.prompt), indent
	newRow := func() {
		rows, text, used = append(rows, text), strings.Repeat(" ", indent), indent
	}
	for i, r := range f.text {
		shown := ""
		if r != '\n' {
			shown = visible(string(r))
		}
		if used+runewidth.StringWidth(shown) > width {
			newRow()
		}
		if i == f.cursor {
			row, column = len(rows), used
		}
		if text, used = text+shown, used+runewidth.StringWidth(shown); r == '\n' {
			newRow()
		}
	}
	if f.cursor == len(f.text) {
		row, column = len(rows), used
	}
	return append(rows, text), row, column
}

// move returns the sequence that moves the cursor; a count of 0 would mean 1.
func move(count int, direction byte) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", count, direction)
}
