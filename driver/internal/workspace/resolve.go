package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const separator = string(filepath.Separator)

// The bounds of a walk.
const (
	MaxLinks = 40      // as on Linux
	MaxPath  = 4 << 10 // likewise; it bounds the cost of a walk
)

// Resolve returns the absolute path with no link or ".." left in it. Unlike
// [filepath.EvalSymlinks], it takes files that do not exist, and links to them.
// It fails if it cannot tell whether a name on the way is a link.
func Resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", ErrRelative
	}
	return walk("", path)
}

// walk resolves rest from at, which has no links in it.
func walk(at, rest string) (string, error) {
	if len(rest) > MaxPath {
		return "", ErrTooLong
	}
	at, rest = enter(at, rest)
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(at, name)
		target, err := ReadLink(next)
		if err != nil {
			return "", err
		}
		if target == "" {
			at = next
			continue
		}
		if links++; links > MaxLinks {
			return "", ErrLoop
		}
		at, rest = enter(at, target+separator+rest)
	}
	return at, nil
}

// enter returns where the walk of path begins, and what is left to walk.
func enter(at, path string) (string, string) {
	if runtime.GOOS == "windows" {
		path = filepath.Clean(path) // Windows takes ".." before it follows links
	}
	if volume := filepath.VolumeName(path); volume != "" {
		return volume + separator, path[len(volume):]
	}
	if strings.HasPrefix(path, separator) {
		return filepath.VolumeName(at) + separator, path[1:]
	}
	return at, path
}

// ReadLink returns "" for what is known to be no link. A name that we cannot
// look at may be one: a short path can lead to a place whose own path is too
// long to use, and the agent may have rights that we lack.
func ReadLink(path string) (target string, _ error) {
	info, err := os.Lstat(path)
	if err == nil && mayBeLink(info) {
		target, err = os.Readlink(path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return "", nil
	case errors.Is(err, syscall.ENAMETOOLONG):
		return "", ErrTooLong
	}
	return target, err
}

// mayBeLink is true of a Windows junction too, which is irregular.
func mayBeLink(info fs.FileInfo) bool { return info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 }

// Within returns path's name inside dir, and whether it is dir or below it.
// Both must be clean and absolute.
func Within(dir, path string) (string, bool) {
	if name, ok := cutDir(dir, path); ok {
		return filepath.Clean(name), true
	}
	// A file system may have other spellings: letter case, or short names.
	want, err := os.Lstat(dir)
	for above := path; err == nil; above = filepath.Dir(above) {
		if info, err := os.Lstat(above); err == nil && os.SameFile(info, want) {
			name, _ := cutDir(above, path)
			return filepath.Clean(name), true
		}
		if above == filepath.Dir(above) {
			break
		}
	}
	return "", false
}

// cutDir returns what follows dir in path, if path is spelled with it.
func cutDir(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, separator))
	if !ok || rest != "" && !os.IsPathSeparator(rest[0]) {
		return "", false
	}
	return strings.TrimLeft(filepath.FromSlash(rest), separator), true
}
