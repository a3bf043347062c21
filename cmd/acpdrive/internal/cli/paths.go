package cli

import (
	"errors"
	"io/fs"
	"os"
)

func checkDir(flag, path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return usagef("%s: %q is not a directory", flag, path)
	}
	return pathError(flag, path, err)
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
