package cli

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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
