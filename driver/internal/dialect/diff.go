package dialect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/filechange"
)

// A diff of v2 lists the changes to several files, and may have a git patch. One
// of v1 has a path, and its text before and after.

// maxChanges bounds the changes of one diff, and the files of its patch.
const maxChanges = 1024

// maxHunks is where the changes of one diff stop getting their text. Many may name
// the same file of its patch.
const maxHunks = 4 * maxChanges

// withDiffs translates the diffs in a call's content.
func withDiffs(content []acp.ToolCallContent) []acp.ToolCallContent {
	if content == nil {
		return nil
	}
	all := make([]acp.ToolCallContent, 0, len(content))
	for _, item := range content {
		if unknown, ok := item.(*acp.UnknownToolCallContent); ok && unknown.Type == "diff" {
			all = append(all, diffs(unknown.Raw)...)
		} else {
			all = append(all, item)
		}
	}
	return all
}

// diffs returns a diff for each hunk, and at least one for each path. Unless it
// knows every change, it returns one that cannot be placed.
func diffs(raw []byte) (all []acp.ToolCallContent) {
	var files []patchedFile
	if text(raw, "patch", "format") == "git_patch" {
		files = readPatch(text(raw, "patch", "text"))
	}
	count := 0
	for change := range items(at(raw, "changes")) {
		path := text(change, "path")
		note := filechange.Note{Operation: text(change, "operation"), FileType: text(change, "fileType"), OldPath: text(change, "oldPath")}
		known := slices.Contains([]string{"add", "delete", "modify", "move", "copy"}, note.Operation)
		paired := note.Operation == "move" || note.Operation == "copy"
		if count++; !known || path == "" || paired != (note.OldPath != "") || count > maxChanges {
			return []acp.ToolCallContent{unplacedDiff(raw)}
		}
		if paired {
			source := filechange.Note{Operation: note.Operation, FileType: note.FileType, NewPath: path, NoText: true}
			all = append(all, &acp.Diff{Path: note.OldPath, OldText: new(""), Meta: source.Meta()})
		}
		hunks := hunksOf(files, path)
		if note.NoText = hunks == nil || len(all) >= maxHunks; note.NoText {
			hunks = []hunk{{}}
		}
		meta := note.Meta()
		for _, h := range hunks {
			d := &acp.Diff{Path: path, NewText: h.after, Meta: meta}
			if note.Operation != "add" {
				d.OldText = &h.before
			}
			all = append(all, d)
		}
	}
	if all == nil {
		return []acp.ToolCallContent{unplacedDiff(raw)}
	}
	return all
}

type patchedFile struct {
	name  string
	hunks []hunk
}

type hunk struct{ before, after string }

// hunksOf finds a path in a patch, whose names may be relative and start with a/ or b/.
func hunksOf(files []patchedFile, path string) []hunk {
	path = strings.ReplaceAll(path, `\`, "/")
	var best patchedFile
	for _, f := range files {
		name := strings.ReplaceAll(f.name, `\`, "/")
		relative := name
		if strings.HasPrefix(name, "a/") || strings.HasPrefix(name, "b/") {
			relative = name[2:]
		}
		if (name == path || relative == path || strings.HasSuffix(path, "/"+relative)) && len(f.name) > len(best.name) {
			best = f
		}
	}
	return best.hunks
}

// readPatch reads the text hunks of a git patch.
func readPatch(patch string) (files []patchedFile) {
	var oldName string
	for patch != "" && len(files) <= maxChanges {
		var line string
		line, patch, _ = strings.Cut(patch, "\n")
		switch {
		case strings.HasPrefix(line, "--- "):
			oldName = fileName(line)
		case strings.HasPrefix(line, "+++ ") && fileName(line) == "/dev/null":
			files = append(files, patchedFile{name: oldName})
		case strings.HasPrefix(line, "+++ "):
			files = append(files, patchedFile{name: fileName(line)})
		case strings.HasPrefix(line, "@@ -") && files != nil:
			var h hunk
			h, patch = readHunk(line, patch)
			f := &files[len(files)-1]
			if f.hunks = append(f.hunks, h); len(f.hunks) > maxChanges {
				return nil
			}
		}
	}
	return files
}

func fileName(line string) string {
	name, _, _ := strings.Cut(strings.TrimSuffix(line[len("+++ "):], "\r"), "\t")
	if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return unquoted
	}
	return name
}

// readHunk reads as many lines as a header such as "@@ -1,2 +1 @@" announces.
func readHunk(header, patch string) (_ hunk, rest string) {
	var left [2]int
	for i, field := range strings.Fields(header + " -")[1:3] {
		left[i] = 1
		if _, count, ok := strings.Cut(field, ","); ok {
			left[i], _ = strconv.Atoi(count)
		}
	}
	var sides [2]strings.Builder
	for patch != "" && (left[0] > 0 || left[1] > 0) {
		var line string
		line, patch, _ = strings.Cut(patch, "\n")
		ending := "\n"
		if strings.HasPrefix(patch, `\`) { // \ No newline at end of file
			_, patch, _ = strings.Cut(patch, "\n")
			ending = ""
		}
		for i, other := range []string{"+", "-"} {
			if !strings.HasPrefix(line, other) {
				sides[i].WriteString(line[min(1, len(line)):] + ending)
				left[i]--
			}
		}
	}
	return hunk{sides[0].String(), sides[1].String()}, patch
}
