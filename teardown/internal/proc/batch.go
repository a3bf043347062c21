package proc

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// This file builds on every platform, so that every platform tests it.

// maxBatchLine is cmd.exe's limit, in UTF-16 units.
const maxBatchLine = 8191

// isBatch reports whether Windows would hand path to cmd.exe. Windows drops
// trailing dots and spaces from a file's name.
func isBatch(path string) bool {
	name := strings.ToLower(strings.TrimRight(path, ". "))
	return strings.HasSuffix(name, ".cmd") || strings.HasSuffix(name, ".bat")
}

// batchCommandLine returns the command line on which cmd.exe runs script so that
// a program given the script's %* receives exactly args. An argument that
// cannot be passed as text is an error, which does not quote it, since it may be
// a secret.
func batchCommandLine(script string, args []string) (string, error) {
	var line strings.Builder
	// No AutoRun commands, no !NAME! expansion, and the outer quotes are dropped.
	line.WriteString(`cmd.exe /d /e:on /v:off /s /c "`)
	if strings.ContainsAny(script, "%\"\r\n") {
		return "", fmt.Errorf("cmd.exe would misread the batch file's path, %q", script)
	}
	line.WriteString(`"` + script + `"`)
	for i, arg := range args {
		if problem := batchProblem(arg); problem != "" {
			return "", fmt.Errorf("argument %d has %s, which a batch file cannot be given safely: run the program that it wraps instead", i+1, problem)
		}
		line.WriteString(" " + quoteForBatch(arg))
	}
	line.WriteString(`"`)
	if n := len(utf16.Encode([]rune(line.String()))); n > maxBatchLine {
		return "", fmt.Errorf("the command line has %d characters and a batch file can be given %d", n, maxBatchLine)
	}
	return line.String(), nil
}

// batchProblem names what in arg cmd.exe would act on, or returns "". To
// cmd.exe, the \" that stands for a quotation mark ends the quoting, and what
// follows is exposed until the next one.
func batchProblem(arg string) string {
	exposed := false
	for _, c := range arg {
		switch {
		case c < ' ' && c != '\t':
			return "a line break or control character"
		case c == '%':
			// Expanded even in quotes, and once more by each CALL in the script.
			return "a percent sign"
		case c == '"':
			exposed = !exposed
		case exposed && strings.ContainsRune("&|<>^()", c):
			return fmt.Sprintf("%q after a quotation mark", c)
		}
	}
	if exposed {
		return "an unpaired quotation mark"
	}
	return ""
}

// quoteForBatch quotes arg by the C runtime's rules. A plain word stays bare,
// for scripts that compare %1 with one.
func quoteForBatch(arg string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/@+"
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	quoted := []byte{'"'}
	slashes := 0 // backslashes are doubled only before a quotation mark
	for _, c := range []byte(arg) {
		if c == '"' {
			quoted = append(quoted, strings.Repeat(`\`, slashes+1)...)
		}
		if c == '\\' {
			slashes++
		} else {
			slashes = 0
		}
		quoted = append(quoted, c)
	}
	return string(quoted) + strings.Repeat(`\`, slashes) + `"`
}
