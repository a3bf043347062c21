package view

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/filechange"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// describeDiff shows a change as hunks. Each line has its number: in the old
// file if it is removed, and otherwise in the new one.
func describeDiff(diff *acp.Diff, s *driver.Session) []console.Line {
	before, after, remark := textsOf(diff, s)
	if note := filechange.Read(diff.Meta); note.NoText {
		before, after, remark = "", "", strings.TrimPrefix(describeChange(note)+", ", ", ")+"its text is not given"
	} else {
		remark = cmp.Or(describeChange(note), remark)
	}
	hunks, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	if err != nil {
		remark = "cannot be compared: " + err.Error()
	} else if len(hunks.Hunks) == 0 && remark == "" {
		remark = "no change"
	}
	heading := diff.Path
	if remark != "" {
		heading += " (" + remark + ")"
	}
	lines := []console.Line{{Mark: indent, Text: plain.Line(heading), TextStyle: console.Bold}}

	// A carriage return is shown only if the change adds or removes them.
	lineEnd := "\n"
	if before == "" || strings.Contains(before, "\r\n") == strings.Contains(after, "\r\n") {
		lineEnd = "\r\n"
	}
	growth := 0 // lines added so far, less those removed
	for i, hunk := range hunks.Hunks {
		if i > 0 {
			lines = append(lines, console.Line{Mark: indent, Text: "   …", TextStyle: console.Dim})
		}
		old := hunk.FromLine
		for _, line := range hunk.Lines {
			number, sign, style := old+growth, " ", console.Dim
			switch line.Kind {
			case udiff.Delete:
				number, sign, style = old, "-", console.Red
				old, growth = old+1, growth-1
			case udiff.Insert:
				sign, style = "+", console.Green
				growth++
			default:
				old++
			}
			lines = append(lines, console.Line{
				Mark: fmt.Sprintf("%s%4d %s ", indent, number, sign), MarkStyle: style,
				Text: strings.TrimRight(line.Content, lineEnd), TextStyle: style,
			})
		}
	}
	if before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") {
		lines = append(lines, console.Line{Mark: indent, Text: "(the final newline is added or removed)", TextStyle: console.Dim})
	}
	return lines
}

// describeChange says what a diff of ACP v2 does beyond changing text.
func describeChange(note filechange.Note) string {
	switch {
	case note.OldPath != "":
		return note.Operation + " from " + note.OldPath
	case note.NewPath != "":
		return note.Operation + " to " + note.NewPath
	case note.Operation == "delete":
		return note.Operation
	}
	return ""
}

// textsOf returns the file's text before and after a diff. Agents may send only
// an excerpt, even part of a line, or no old text for a file that they
// overwrite, so it looks at the file too.
func textsOf(diff *acp.Diff, s *driver.Session) (before, after, remark string) {
	file, err := readFile(diff.Path, s)
	switch {
	case diff.OldText == nil && errors.Is(err, fs.ErrNotExist):
		return "", diff.NewText, "new file"
	case diff.OldText == nil && err != nil:
		return "", diff.NewText, "what it replaces cannot be shown: " + err.Error()
	case diff.OldText == nil:
		return file, diff.NewText, "overwritten"
	case err != nil || file == *diff.OldText || file == diff.NewText:
		return *diff.OldText, diff.NewText, ""
	case *diff.OldText == "":
		return file, diff.NewText, "overwritten"
	}
	switch n := strings.Count(file, *diff.OldText); {
	case n == 0:
		return *diff.OldText, diff.NewText, "the file does not hold this text; the numbers count from its start"
	case n > 1:
		remark = fmt.Sprintf("the first of %d places with this text", n)
	}
	return file, strings.Replace(file, *diff.OldText, diff.NewText, 1), remark
}

// readFile reads only a regular file, since opening a pipe could wait for ever. The
// path is as the agent of s spells it, or ours if s is nil.
func readFile(path string, s *driver.Session) (string, error) {
	if s != nil {
		var here bool
		if path, here = s.Agent().LocalPath(path); !here {
			return "", errors.New("the file is not on this machine")
		}
	}
	if !filepath.IsAbs(path) {
		return "", errors.New("the path is not absolute")
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	text, err := userfile.Read(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		err = fmt.Errorf("%d bytes, too many or not text", info.Size())
	}
	return text, err
}
