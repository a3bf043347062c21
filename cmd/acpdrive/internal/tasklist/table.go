package tasklist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/acpdrive/acpdrive/internal/userfile"
)

const (
	// The header must be within this many lines that are not blank, and be this short.
	headerSearch   = 30
	maxHeaderBytes = 16 << 10

	usualSeparators = ",;\t|"
	// noSeparator is for a table of one column, where a comma is only a comma.
	noSeparator = '\x1f'
)

// lineEnd is CRLF, with the second CR that Python's csv module may write on Windows.
var lineEnd = regexp.MustCompile(`\r+\n`)

// A table is CSV or TSV with a header row.
type table struct {
	text       string // from the header on
	separator  rune
	columns    []string
	headerLine int
	hasTitle   bool // something stands above the header
}

// findTable looks for the header, which also shows the separator. A row with
// "prompt" and "id" or "cwd" is preferred to one with "prompt" alone, since
// that could be a title.
func findTable(text string) (*table, error) {
	text = lineEnd.ReplaceAllLiteralString(text, "\n")
	// Excel for Mac may end rows with CR alone, and lines within a cell with LF.
	if end := strings.IndexAny(text, "\r\n"); end >= 0 && text[end] == '\r' {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	var found *table
	searched, title := 0, false
search:
	for number, line := range userfile.Lines(text) {
		if searched++; searched > headerSearch || len(line) > maxHeaderBytes {
			break
		}
		for _, separator := range separatorsIn(line) {
			t := &table{separator: separator, headerLine: number, hasTitle: title}
			if t.columns = t.header(line); !slices.Contains(t.columns, "prompt") {
				continue
			}
			if slices.Contains(t.columns, "id") || slices.Contains(t.columns, "cwd") {
				found = t
				break search
			}
			if found == nil && (separator == noSeparator || strings.ContainsRune(usualSeparators, separator)) {
				found = t
			}
		}
		// Excel reads "sep=;" as an instruction, and saves an empty row as separators.
		title = title || !strings.HasPrefix(line, "sep=") && strings.Trim(line, usualSeparators+`" `) != ""
	}
	if found == nil {
		return nil, errors.New(`JSON must begin with { or [, and a table needs a header row that has a "prompt" column`)
	}
	found.text = text
	for range found.headerLine - 1 {
		_, found.text, _ = strings.Cut(found.text, "\n")
	}
	// The line was read without the space around it, where a tab may stand for a column.
	line, _, _ := strings.Cut(found.text, "\n")
	if found.separator == noSeparator && strings.Contains(line, "\t") {
		found.separator = '\t'
	}
	found.columns = found.header(line)
	for _, name := range []string{"id", "prompt", "cwd"} {
		if i := slices.Index(found.columns, name); i >= 0 && slices.Contains(found.columns[i+1:], name) {
			return nil, fmt.Errorf("line %d: the column %q appears twice", found.headerLine, name)
		}
	}
	return found, nil
}

// separatorsIn returns what might separate the cells of line, likeliest first.
func separatorsIn(line string) (separators []rune) {
	for _, r := range usualSeparators + line {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '"' && strings.ContainsRune(line, r) && !slices.Contains(separators, r) {
			separators = append(separators, r)
		}
	}
	if i := slices.Index(separators, ' '); i >= 0 { // in a title, spaces part the words
		separators = slices.Delete(separators, i, i+1)
	}
	return append(separators, noSeparator)
}

func (t *table) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes = t.separator, -1, true
	r.TrimLeadingSpace = !unicode.IsSpace(t.separator)
	return r
}

func (t *table) header(line string) []string {
	cells, _ := t.reader(line).Read() // a line that is no row has no columns
	for i := range cells {
		cells[i] = normalKey(cells[i])
	}
	return cells
}

// rows yields an entry for each row that is not empty.
func (t *table) rows(yield func(entry) bool) {
	rest, restLine := t.text, 1
	for r := t.reader(t.text); ; {
		cells, err := r.Read()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				yield(entry{line: t.headerLine, err: err})
			}
			return
		}
		for i, cell := range cells {
			line, column := r.FieldPos(i)
			for ; restLine < line; restLine++ {
				_, rest, _ = strings.Cut(rest, "\n")
			}
			if hasBrokenQuote(rest[min(column-1, len(rest)):], cell) {
				yield(entry{line: t.headerLine - 1 + line, err: errors.New(`a cell that begins with " must end with one, and have "" for each " within`)})
				return
			}
		}
		// Files that were joined repeat the header.
		isHeader := slices.EqualFunc(cells, t.columns, func(cell, column string) bool { return normalKey(cell) == column })
		// A table that was pasted from a chat ends with a code fence.
		if all := strings.TrimSpace(strings.Join(cells, "")); isHeader || all == "" || all == "```" {
			continue
		}
		line, _ := r.FieldPos(0)
		if !yield(t.entry(t.headerLine-1+line, cells)) {
			return
		}
	}
}

// hasBrokenQuote reports whether a cell, read from the start of text, opens a
// quote that it does not close properly. Rows are read with lazy quotes, so that
// a plain cell may hold a quote; but then such a cell takes in the rows after it.
func hasBrokenQuote(text, cell string) bool {
	inner, quoted := strings.CutPrefix(text, `"`)
	return quoted && !strings.HasPrefix(inner, strings.ReplaceAll(cell, `"`, `""`)+`"`)
}

func (t *table) entry(line int, cells []string) entry {
	e := entry{line: line}
	for i, cell := range cells {
		column := ""
		if i < len(t.columns) {
			column = t.columns[i]
		}
		switch cell = strings.TrimSpace(cell); {
		case cell == "":
		case column == "id":
			e.id = cell
		case column == "prompt" && strings.Contains(cell, "\n"):
			e.prompt = cells[i] // its first line is indented like the others
		case column == "prompt":
			e.prompt = cell
		case column == "cwd":
			e.cwd = cell
		case column != "":
			e.ignored = append(e.ignored, column)
		case i < slices.IndexFunc(t.columns, func(name string) bool { return name != "" }): // row numbers, as pandas writes them
			e.ignored = append(e.ignored, "")
		default:
			e.err = fmt.Errorf("cell %d is under no heading; if a cell holds %q, put it in double quotes", i+1, t.separator)
		}
	}
	return e
}
