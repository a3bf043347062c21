package cli

import (
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/driver"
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

// shellWords joins words so that a POSIX shell reads them back as they are.
func shellWords(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_-+=.,/:@%") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
