// Package userfile turns a file, as a user's editor saved it, into text.
package userfile

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the [Text] of the file at path. An error names the file.
func Read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := Text(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Text decodes UTF-8, or the UTF-16 that a byte order mark announces, and
// drops the mark. Line ends stay as they are. Other bytes that are not
// UTF-8 are refused with their line.
func Text(data []byte) (string, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("line %d: %w; save the file as UTF-8", bytes.Count(text, []byte("\n"))+1, err)
	}
	return string(text), nil
}

// Lines yields each line of text that is not blank, without the space around
// it, and its number, counted from 1 as an editor does. Files that were joined
// have a byte order mark where each begins, which is dropped too.
func Lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line != "" && !yield(number, line) {
				return
			}
		}
	}
}
