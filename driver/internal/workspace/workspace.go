package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Refusal is an error of this package's making, not the operating system's.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals.
const (
	ErrOutside    Refusal = "outside the session's directories"
	ErrNotText    Refusal = "not UTF-8 text"
	ErrTooLarge   Refusal = "too large"
	errNotRegular Refusal = "not a regular file"
	ErrLoop       Refusal = "too many levels of symbolic links"
	errChanged    Refusal = "the path changed while the request was served"
	ErrTooLong    Refusal = "path is too long"
	ErrRelative   Refusal = "path is not absolute"
)

// A Workspace is a set of directories. It holds no descriptor, and is safe for
// concurrent use.
type Workspace []dir

type dir struct {
	given, real string
	identity    fs.FileInfo // nil if it could not be opened
}

// New notes where the absolute paths lead now. Links that are made or changed
// later do not move the workspace.
func New(paths ...string) Workspace {
	var w Workspace
	for _, path := range paths {
		real, err := Resolve(path)
		if err != nil {
			continue
		}
		d := dir{given: path, real: real}
		if root, err := openRoot(real); err == nil {
			d.identity, _ = root.Stat(".")
			_ = root.Close()
		}
		w = append(w, d)
	}
	return w
}

// A File is a place in a workspace. Nothing need exist there.
type File struct {
	dir  *dir
	name string
}

// Path returns the file's absolute path, with its directory spelled as it was
// given to [New] and no link below that.
func (f File) Path() string { return filepath.Join(f.dir.given, f.name) }

// Locate returns the file that the absolute path leads to, or [ErrOutside].
func (w Workspace) Locate(path string) (File, error) {
	real, err := w.resolve(path)
	if err != nil {
		return File{}, err
	}
	for i := range w {
		if name, ok := Within(w[i].real, real); ok {
			if os.IsPathSeparator(path[len(path)-1]) {
				return File{}, errNotRegular
			}
			return File{&w[i], name}, nil
		}
	}
	return File{}, ErrOutside
}

// resolve skips the part of the walk that New has done.
func (w Workspace) resolve(path string) (string, error) {
	for _, d := range w {
		if rest, ok := cutDir(d.given, path); ok && path != "" {
			return walk(d.real, rest)
		}
	}
	return Resolve(path)
}

// open takes the directory that New saw, or one made anew in the same place,
// but not one that a link has been put there to lead to.
func (d *dir) open() (*os.Root, error) {
	root, err := openRoot(d.real)
	if err != nil {
		return nil, err
	}
	opened, err := root.Stat(".")
	if err == nil && !os.SameFile(opened, d.identity) && !d.isInPlace(opened) {
		err = ErrOutside
	}
	if err != nil {
		_ = root.Close()
		return nil, err
	}
	return root, nil
}

// openRoot adds "/." because os.OpenRoot would wait on a FIFO.
func openRoot(path string) (*os.Root, error) {
	return os.OpenRoot(strings.TrimSuffix(path, separator) + separator + ".")
}

func (d *dir) isInPlace(opened fs.FileInfo) bool {
	real, _ := Resolve(d.real)
	there, err := os.Lstat(d.real)
	return real == d.real && err == nil && os.SameFile(opened, there)
}
