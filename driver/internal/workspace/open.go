package workspace

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// maxOpens bounds the tries at a file that others keep replacing.
const maxOpens = 100

// openParent opens the directory that holds the file, by way of no link. With
// create, it makes the directories that are missing.
func (f File) openParent(create bool) (*os.Root, error) {
	at, err := f.dir.open()
	names := strings.Split(f.name, separator)
	for _, name := range names[:len(names)-1] {
		if err != nil {
			break
		}
		above := at
		at, err = openDir(above, name)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = above.Mkdir(name, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
				at, err = openDir(above, name)
			}
		}
		_ = above.Close()
	}
	return at, err
}

func openDir(parent *os.Root, name string) (*os.Root, error) {
	dir, err := parent.OpenRoot(name + separator + ".") // as in openRoot
	if err != nil {
		if isLink(parent, name) {
			err = errChanged
		}
		return nil, err
	}
	info, err := dir.Stat(".")
	if err == nil && !isEntry(parent, name, info) {
		err = errChanged
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// openRegular takes no link and never waits, whatever the name turns out to be.
func openRegular(parent *os.Root, name string, flag int) (*os.File, fs.FileInfo, error) {
	for range maxOpens {
		if isLink(parent, name) {
			break
		}
		file, err := parent.OpenFile(name, flag|noWait, 0)
		if err != nil {
			if info, statErr := parent.Lstat(name); statErr == nil && !info.Mode().IsRegular() {
				err = errNotRegular
			}
			return nil, nil, err
		}
		info, err := file.Stat()
		if err == nil && !info.Mode().IsRegular() {
			err = errNotRegular
		}
		if err == nil && isEntry(parent, name, info) {
			return file, info, nil
		}
		if _ = file.Close(); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, errChanged
}

// isEntry reports whether what is open is the directory's own entry. A Root
// follows links that stay inside it and cannot be told not to, so the name is
// looked at afterwards, while the descriptor keeps the file's number in use.
func isEntry(parent *os.Root, name string, opened fs.FileInfo) bool {
	there, err := parent.Lstat(name)
	return err == nil && os.SameFile(opened, there)
}

func isLink(parent *os.Root, name string) bool {
	_, err := parent.Readlink(name)
	return err == nil
}
