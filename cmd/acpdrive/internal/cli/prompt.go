package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/internal/userfile"
)

const maxPromptBytes = 64 << 20

// readPrompt returns the prompt that an argument stands for.
func (r *run) readPrompt(arg string) (prompt string, err error) {
	if prompt = strings.TrimPrefix(arg, proseMark); arg == "-" {
		if prompt, err = untilDone(r.ctx, readStdin); err != nil {
			return "", usagef("the prompt on stdin: %w", err)
		}
	}
	if strings.TrimSpace(prompt) == "" {
		return "", usagef("the prompt is empty")
	}
	if !utf8.ValidString(prompt) {
		return "", usagef("the prompt is not UTF-8")
	}
	return prompt, nil
}

func readStdin() (string, error) {
	data, err := io.ReadAll(io.LimitReader(os.Stdin, maxPromptBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxPromptBytes:
		return "", usagef("it is over %d MiB", maxPromptBytes>>20)
	}
	return userfile.Text(data)
}

// untilDone leaves behind a read that outlasts ctx, as one of a pipe may.
func untilDone[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
