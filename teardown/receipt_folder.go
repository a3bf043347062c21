package teardown

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

const (
	receiptFolder = "receipts"
	receiptExt    = ".json"
	draftExt      = ".tmp"
)

// DefaultStateDir returns the folder that the acpdrive command keeps its
// receipts under, without creating it. That is $ACPDRIVE_STATE_DIR if set, and
// otherwise "acpdrive" in the platform's state folder: $XDG_STATE_HOME or
// ~/.local/state on Linux, ~/Library/Application Support on macOS and
// %LocalAppData% on Windows.
func DefaultStateDir() (string, error) {
	if dir := os.Getenv("ACPDRIVE_STATE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := platformStateDir()
	if err != nil {
		return "", fmt.Errorf("no state folder: set ACPDRIVE_STATE_DIR: %w", err)
	}
	return filepath.Join(dir, "acpdrive"), nil
}

func platformStateDir() (string, error) {
	switch runtime.GOOS {
	case "darwin":
		return os.UserConfigDir()
	case "windows":
		return os.UserCacheDir() // local, where UserConfigDir roams between machines
	}
	// The XDG specification says to ignore a relative path.
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// receiptPath names the receipt of a tree, by the second half of its marker.
func receiptPath(stateDir, tree string) string {
	return filepath.Join(stateDir, receiptFolder, tree+receiptExt)
}

// realFolder resolves the links in as much of dir as exists, so that a state
// folder's processes are still recognised after it has been deleted.
func realFolder(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no folder named")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if parent := filepath.Dir(dir); errors.Is(err, os.ErrNotExist) && parent != dir {
		resolved, err = realFolder(parent)
		resolved = filepath.Join(resolved, filepath.Base(dir))
	}
	return resolved, err
}
