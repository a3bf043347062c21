package teardown

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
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
