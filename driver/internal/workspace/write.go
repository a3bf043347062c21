package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Target returns the file's path with no link in it.
func (f File) Target() string { return filepath.Join(f.dir.real, f.name) }

// Write creates or replaces the file, and creates its parents. It renames a
// finished copy into place, so the file is always wholly old or wholly new. A
// file that is a mount point cannot be replaced, and is written in place.
func (f File) Write(ctx context.Context, text string) error { return f.write(ctx, text, isMountPoint) }

func (f File) write(ctx context.Context, text string, isMountPoint func(*os.File) bool) error {
	parent, err := f.openParent(true)
	if err != nil {
		return err
	}
	defer parent.Close()
	name := filepath.Base(f.name)
	// A rename alone would replace a file that we may not write to.
	file, old, err := openRegular(parent, name, os.O_WRONLY)
	mounted := false
	if err == nil {
		mounted = isMountPoint(file)
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !mounted {
		if err := replace(ctx, parent, name, text, old); !errors.Is(err, syscall.EBUSY) {
			return err
		}
	}
	return overwrite(ctx, parent, name, text)
}

func overwrite(ctx context.Context, parent *os.Root, name, text string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, _, err := openRegular(parent, name, os.O_WRONLY)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err == nil {
		err = errors.Join(file.Truncate(int64(len(text))), file.Sync())
	}
	return errors.Join(err, file.Close())
}

func replace(ctx context.Context, parent *os.Root, name, text string, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // until it has the old file's owner
	}
	draft := ".acpdrive-" + rand.Text()
	file, err := parent.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file, text, old), file.Close(), ctx.Err()); err == nil {
		err = parent.Rename(draft, name)
	}
	if err != nil {
		_ = parent.Remove(draft)
	}
	return err
}

func fill(file *os.File, text string, old fs.FileInfo) error {
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	if old != nil {
		keepOwner(file, old)
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	return file.Sync()
}
