package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// tempName is short, because the path of a socket made in the folder is limited
// to 107 bytes.
func tempName(m proc.Marker) string {
	_, tree := m.Split()
	return "acpdrive-" + tree[:min(len(tree), 12)]
}

// TempPath returns the temporary folder of the tree with that marker. It makes nothing.
func TempPath(m proc.Marker) (string, error) {
	shared, err := resolveAll("temporary", []string{os.TempDir()})
	if err != nil {
		return "", err
	}
	return filepath.Join(shared[0], tempName(m)), nil
}

// MakeTemp makes a temporary folder, for a process started with attr. An empty
// path makes none.
func MakeTemp(path string, attr *syscall.SysProcAttr) error {
	if path == "" {
		return nil
	}
	err := os.Mkdir(path, 0o700)
	if user, group := runsAs(attr); err == nil && user >= 0 {
		if err = os.Lchown(path, user, group); err != nil {
			_ = os.Remove(path)
		}
	}
	if err != nil {
		return fmt.Errorf("temporary folder %q: %w", path, withoutPath(err))
	}
	return nil
}

// RemoveTemp removes the temporary folder of the tree with that marker, and all that
// is in it. An empty path, or a folder that is gone, is no error. A path that is
// not named for the tree is refused, since it may come from a receipt.
func RemoveTemp(path string, m proc.Marker) error {
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) || filepath.Base(path) != tempName(m) {
		return fmt.Errorf("%q is not this tree's temporary folder, and was not removed", path)
	}
	err := os.RemoveAll(path)
	// Go's module cache, for one, makes folders read-only. And another tree that
	// shares the folder may have added a file meanwhile.
	for try := 0; try < 3 && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTEMPTY)); try++ {
		makeRemovable(path)
		err = os.RemoveAll(path)
	}
	if err != nil {
		return fmt.Errorf("the temporary folder %q could not be removed: %w", path, err)
	}
	return nil
}

// makeRemovable opens each folder in path to its owner, and follows no link out.
func makeRemovable(path string) {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return
	}
	_ = os.Chmod(path, 0o700)
	root, err := os.OpenRoot(path)
	if err != nil {
		return
	}
	defer root.Close()
	var open func(dir string)
	open = func(dir string) { // not fs.WalkDir, which refuses names that are not UTF-8
		_ = root.Chmod(dir, 0o700)
		f, err := root.Open(dir)
		if err != nil {
			return
		}
		entries, _ := f.ReadDir(-1)
		_ = f.Close()
		for _, entry := range entries {
			if entry.IsDir() {
				open(filepath.Join(dir, entry.Name()))
			}
		}
	}
	open(".")
}
