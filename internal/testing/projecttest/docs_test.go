package projecttest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = os.DirFS("../../..")

// files returns the text of every file with the extension, by its path.
func files(t *testing.T, ext string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" || entry.Name() == "node_modules" || entry.Name() == "testdata":
			if entry.IsDir() {
				return fs.SkipDir
			}
		case path.Ext(name) == ext:
			data, err := fs.ReadFile(root, name)
			found[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
			return err
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("%d %s files: %v", len(found), ext, err)
	}
	return found
}

func unindented(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString("\n" + strings.TrimSpace(line))
	}
	return b.String() + "\n"
}

var (
	goSnippet = regexp.MustCompile("(?s)```go\n(.*?)```")
	link      = regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	fenced    = regexp.MustCompile("(?s)```.*?```")
)

func TestEveryGoSnippetIsCompiledCode(t *testing.T) {
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString(unindented(text))
	}
	snippets := 0
	for name, text := range files(t, ".md") {
		for _, match := range goSnippet.FindAllStringSubmatch(text, -1) {
			if snippets++; !strings.Contains(code.String(), unindented(match[1])) {
				t.Errorf("%s quotes code that no Go file holds:\n%s", name, match[1])
			}
		}
	}
	if snippets == 0 {
		t.Error("the docs hold no Go snippet")
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for name, text := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			if _, err := fs.Stat(root, path.Join(path.Dir(name), match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestTheTableOfWarningsHasEveryKind(t *testing.T) {
	firstGroups := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		return found
	}
	var kinds []string
	for _, text := range files(t, ".go") {
		kinds = append(kinds, firstGroups(`WarningKind += "(\w+)"`, text)...)
	}
	rows := firstGroups("(?m)^\\| `([a-z_]+)` \\|", files(t, ".md")["docs/wire.md"])
	slices.Sort(kinds)
	slices.Sort(rows)
	if len(kinds) == 0 || !slices.Equal(kinds, rows) {
		t.Errorf("the kinds are\n%v\nand docs/wire.md has\n%v", kinds, rows)
	}
}
