package cli

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// tellHowToRedo prints the command that runs the refused tasks again. What that
// command cannot carry is said on other lines, since not every shell takes a
// comment at its prompt.
func (b *batchRun) tellHowToRedo(refused int, tasks string) {
	words := hideCredentials(redoArgs(b.flags, b.args))
	for i := range words {
		words[i] = b.console.Secrets.Known(words[i]) // before quoting, which may split a secret
	}
	line := shellWords(slices.Insert(words, 0, os.Args[0])...)
	b.console.Note(
		console.Line{Mark: "warning: ", MarkStyle: console.Yellow, Text: fmt.Sprintf("tasks that had a tool call refused: %d. To run them again, with every tool allowed:", refused)},
		console.Line{Mark: "  ", Text: line})
	if strings.Contains(line, redact.Mark) {
		b.console.Note(console.Line{Text: "First put your own values back in place of " + redact.Mark + "."})
	}
	for _, path := range append([]string{tasks, b.mcpConfig}, b.attach...) {
		if info, err := os.Stat(path); path == "-" || err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			b.console.Note(console.Line{Text: shellWords(path) + " stands for input that has been used up: give it again."})
		}
	}
}

// redoArgs returns args with --redo-refused, and with every tool allowed.
func redoArgs(flags *pflag.FlagSet, args []string) (redo []string) {
	for len(args) > 0 && args[0] != "--" {
		name, _, hasValue := strings.Cut(args[0], "=")
		n := 1
		if flag := flags.Lookup(strings.TrimPrefix(name, "--")); strings.HasPrefix(name, "--") && flag != nil && flag.NoOptDefVal == "" && !hasValue {
			n = 2 // its value may look like a flag
		}
		if name != "--permissions" && name != "--redo-refused" {
			redo = append(redo, args[:n]...)
		}
		args = args[n:]
	}
	return slices.Concat(redo, []string{"--redo-refused", "--permissions", permitAll}, args)
}
