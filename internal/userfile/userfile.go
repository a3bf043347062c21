// Package userfile turns a file, as a user's editor saved it, into text.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that [Read] takes.
const MaxBytes = 16 << 20

// Read returns the [Text] of the file at path. An error names the file.
func Read(path string) (string, error) { return ReadUpTo(path, MaxBytes) }

// ReadUpTo is [Read] with another limit.
func ReadUpTo(path string, limit int64) (string, error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return "", err
	}
	text, err := Text(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// ReadBytes is [ReadAll] for the file or pipe at path. An error names it.
func ReadBytes(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := ReadAll(file, limit)
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}

// ReadAll returns the rest of a file or pipe, and fails if that is over limit
// bytes, a whole number of MiB. A file that is too large is not read at all.
func ReadAll(file *os.File, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("it is over %d MiB, the limit", limit>>20)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// ExpandHome replaces a leading "~" in path with the user's home directory,
// for paths that no shell has seen.
func ExpandHome(path string) (string, error) {
	rest, found := strings.CutPrefix(path, "~")
	if !found || rest != "" && !os.IsPathSeparator(rest[0]) {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return home + rest, err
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
