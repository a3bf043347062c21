package mounts

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
)

// Command returns a request for a terminal with our paths in the place of the
// agent's: in its directory, its program, and each argument or variable that is
// one path in a mount. A directory that has no place here gets [Prefix].
//
// The error says why the command would not mean here what the agent means by it.
// A path within other text, such as a shell's line, cannot be replaced safely.
func (t *Table) Command(asked acp.CreateTerminalRequest) (_ acp.CreateTerminalRequest, err error) {
	word := func(text string, mayBePath bool) string {
		if local, outside := t.Local(text); mayBePath && outside == nil {
			return local
		}
		if i := slices.IndexFunc(t.mounts, func(m mount) bool { return m.namedIn(text) }); i >= 0 && err == nil {
			err = fmt.Errorf("commands run on the client's machine, where %q has another path: use paths relative to the working directory", t.mounts[i].remote)
		}
		return text
	}
	if asked.Cwd != "" {
		asked.Cwd = t.Marked(asked.Cwd)
	}
	isProgram := len(asked.Args) > 0 || !strings.ContainsAny(asked.Command, shellSyntax)
	if _, outside := t.Local(asked.Command); isProgram && IsAbs(asked.Command) && outside != nil {
		err = fmt.Errorf("program %.1000q: %w; name it without a path to run the client's", asked.Command, outside)
	}
	asked.Command = word(asked.Command, isProgram)
	asked.Args, asked.Env = slices.Clone(asked.Args), slices.Clone(asked.Env)
	for i, arg := range asked.Args {
		// What follows an option such as -c or -lc may be a whole line that starts with a path.
		isLine := i > 0 && strings.HasPrefix(asked.Args[i-1], "-") && strings.HasSuffix(asked.Args[i-1], "c")
		asked.Args[i] = word(arg, !isLine || !strings.ContainsAny(arg+t.Spelled(arg), shellSyntax))
	}
	for i, v := range asked.Env {
		asked.Env[i].Value = word(v.Value, !strings.Contains(v.Value, ":")) // not a list, such as PATH
	}
	return asked, err
}

const shellSyntax = " \t\n;&|<>()$`'\"*?"

// namedIn reports whether text holds the agent's path for m, and that is not ours too.
func (m *mount) namedIn(text string) bool {
	if m.remote == m.given || m.remote == m.real {
		return false
	}
	inName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) }
	for from := 0; ; from++ {
		i := strings.Index(text[from:], m.remote)
		if i < 0 {
			return false
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(m.remote):])
		option := from > 1 && text[from-2] == '-' && (from == 2 || text[from-3] == ' ') // as in -I/work
		if (option || !inName(before)) && (!inName(after) || m.remote == "/") {
			return true
		}
	}
}
