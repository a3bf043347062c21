package cli

import (
	"strings"
	"unicode/utf8"
)

const maxPromptBytes = 64 << 20

// checkPromptArgs allows a prompt, a "-", or one of each.
func checkPromptArgs(args []string) error {
	if len(args) > 2 || len(args) == 2 && (args[0] == "-") == (args[1] == "-") {
		return usagef("%d arguments where one prompt belongs: quote the prompt, and put -- before the agent's command", len(args))
	}
	return nil
}

// readPrompt returns the texts that the arguments stand for, with a blank line between.
func (r *run) readPrompt(args []string) (string, error) {
	var parts []string
	for _, arg := range args {
		part := strings.TrimPrefix(arg, proseMark)
		if arg == "-" {
			var err error
			if part, err = r.readStdinText(maxPromptBytes); err != nil {
				return "", usagef("the prompt on stdin: %w", err)
			}
		}
		switch blank := strings.TrimSpace(part) == ""; {
		case blank && arg == "-" && len(args) > 1:
			r.warnf("stdin was empty, so the prompt is sent alone")
		case blank:
			return "", usagef("the prompt is empty")
		case !utf8.ValidString(part):
			return "", usagef("the prompt is not UTF-8")
		default:
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "\n\n"), nil
}
