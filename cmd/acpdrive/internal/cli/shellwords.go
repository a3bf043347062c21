package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// commandLine spells a command for a shell, with the variables that it sets.
func commandLine(cmd *driver.Command) string {
	words := driver.Env{Allow: []string{}, Set: cmd.Env.Set}.Environ()
	if len(words) > 0 {
		words = slices.Insert(words, 0, "env", "--")
	}
	return shellWords(hideCredentials(slices.Concat(words, []string{cmd.Path}, cmd.Args))...)
}

// hideCredentials redacts a command line that is to be printed, since what is
// printed ends up in logs.
func hideCredentials(words []string) []string {
	pairs := redact.ArgumentPairs(words)
	for _, word := range words {
		pairs = append(pairs, strings.TrimPrefix(word, "--env="))
	}
	secrets := redact.Credentials(pairs)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	words = slices.Clone(words)
	for i := range words {
		for _, secret := range secrets {
			words[i] = strings.ReplaceAll(words[i], secret, redact.Mark)
		}
	}
	return words
}

// shellWords joins words so that a POSIX shell reads them back as they are. The
// result is one line, with nothing that would act on a terminal.
func shellWords(words ...string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"
	words = slices.Clone(words)
	for i, word := range words {
		switch {
		case plain.Line(word) != word:
			words[i] = dollarQuote(word)
		case word == "" || word[0] == '=' || strings.Trim(word, bare) != "": // zsh expands =name
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// dollarQuote spells a word as $'...'. A quote within is in octal too, so that
// the word stays one word in an older shell that lacks this form.
func dollarQuote(word string) string {
	var b strings.Builder
	for len(word) > 0 {
		_, size := utf8.DecodeRuneInString(word)
		switch char := word[:size]; {
		case char == "\n", char == "\t":
			b.WriteString(plain.Line(char))
		case char == "'", char == `\`, plain.Line(char) != char:
			for _, c := range []byte(char) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
		default:
			b.WriteString(char)
		}
		word = word[size:]
	}
	return "$'" + b.String() + "'"
}
