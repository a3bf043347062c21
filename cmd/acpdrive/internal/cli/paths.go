package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func checkDir(flag, path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return usagef("%s: %q is not a directory", flag, path)
	}
	return pathError(flag, path, err)
}

// checkRecord refuses a transcript that cannot be written, or that would
// replace a file which the run reads. It changes no file.
func (f *agentFlags) checkRecord(ctx context.Context, command []string) error {
	const flag = "--record"
	info, err := os.Stat(f.record)
	switch {
	case f.record == "":
		return nil
	case f.record == "-":
		return usagef("--record must name a file")
	case err != nil:
		dir := filepath.Dir(f.record)
		if err := checkDir(flag, dir); err != nil {
			return err
		}
		return pathError(flag, f.record, checkWritable(dir))
	case info.Mode().IsRegular() && namesFile(slices.Concat(command, f.attach, []string{f.mcpConfig, f.scenario}), info):
		return usagef("--record: %q is also an input, and would be overwritten", f.record)
	}
	// Opening a named pipe waits for its reader, and a signal must end that wait.
	file, err := untilDone(ctx, func() (*os.File, error) { return os.OpenFile(f.record, os.O_WRONLY, 0) })
	if err == nil && info.Mode().IsRegular() {
		return file.Close()
	}
	f.heldRecord = file
	return pathError(flag, f.record, err)
}

// namesFile reports whether a word, or its part after "=", is a path to file.
func namesFile(words []string, file fs.FileInfo) bool {
	is := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, file)
	}
	return slices.ContainsFunc(words, func(word string) bool {
		_, value, _ := strings.Cut(word, "=")
		return is(word) || is(value)
	})
}

// pathError makes a failure, if err is one, the fault of a flag's path.
func pathError(flag, path string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return usagef("%s: %q: %w", flag, path, err)
}
