package stubagent

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// renames maps what the client chose in the recording to what it chose now.
type renames struct {
	dirs      []rename // longest first
	terminals map[string]string
}

type rename struct{ recorded, live string }

func (r *renames) learn(recorded *recordedFrame, live message) {
	if id := textAt(live.Result, "terminalId"); recorded.answers == "terminal/create" && id != "" {
		if r.terminals == nil {
			r.terminals = map[string]string{}
		}
		r.terminals[textAt(recorded.Result, "terminalId")] = id
	}
	r.learnDir(recorded.Params, live.Params, "cwd")
	for i := 0; r.learnDir(recorded.Params, live.Params, "additionalDirectories."+strconv.Itoa(i)); i++ {
	}
}

func (r *renames) learnDir(recorded, live jsontext.Value, path string) bool {
	dir := rename{textAt(recorded, path), textAt(live, path)}
	if dir.recorded == "" || dir.live == "" {
		return false
	}
	r.dirs = slices.DeleteFunc(r.dirs, func(known rename) bool { return known.recorded == dir.recorded })
	r.dirs = append(r.dirs, dir)
	slices.SortFunc(r.dirs, func(a, b rename) int { return cmp.Compare(len(b.recorded), len(a.recorded)) })
	return true
}

// apply turns a recorded message into what it would be in this run.
func (r *renames) apply(frame jsontext.Value) jsontext.Value {
	member := ""
	return mapStrings(frame, func(text string, isName bool) jsontext.Value {
		if isName {
			member = text
			return nil
		}
		renamed, isTerminal := r.terminals[text]
		if !isTerminal || member != "terminalId" {
			renamed = r.paths(text, member == "uri")
		}
		if renamed == text {
			return nil
		}
		return encode(renamed)
	})
}

// paths replaces each directory that stands in text as a whole path or as the
// start of one: /work in /work/a, but not in /workshop or /home/work.
func (r *renames) paths(text string, isURI bool) string {
	dirs := r.dirs
	if isURI {
		dirs = nil
		for _, dir := range r.dirs {
			dirs = append(dirs, rename{uriPath(dir.recorded), uriPath(dir.live)}, dir)
		}
	}
	var out strings.Builder
	done := 0
	for i := 0; i < len(text); i++ {
		for _, dir := range dirs {
			end := i + len(dir.recorded)
			if !strings.HasPrefix(text[i:], dir.recorded) || len(dir.recorded) == 1 && len(text) > 1 {
				continue
			}
			before, _ := utf8.DecodeLastRuneInString(text[:i])
			after, _ := utf8.DecodeRuneInString(strings.TrimPrefix(text[end:], "."))
			if !inName(before) && before != '.' && !inName(after) {
				out.WriteString(text[done:i] + dir.live)
				done, i = end, end-1
				break
			}
		}
	}
	return out.String() + text[done:]
}

func inName(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' }

// uriPath spells a directory as a file URI does.
func uriPath(dir string) string {
	return (&url.URL{Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}).EscapedPath()
}
