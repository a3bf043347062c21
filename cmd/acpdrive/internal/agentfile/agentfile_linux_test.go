package agentfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAnotherUsersFolderIsPassedOver(t *testing.T) {
	const nobody = 65534
	dir := t.TempDir()
	theirs, closed, unreadable := filepath.Join(dir, "theirs"), filepath.Join(dir, "closed"), filepath.Join(dir, "file")
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Mkdir(theirs, 0o700), os.Mkdir(closed, 0), os.WriteFile(unreadable, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chown(closed, nobody, nobody); err != nil {
		t.Skip("it takes root to act as another user:", err)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Setfsuid(nobody) // if it fails, so do the checks
	defer func() { _ = unix.Setfsuid(0) }()

	if f, err := Read(filepath.Join(theirs, "acpdrive", "agents.json")); err != nil || !errors.Is(f.Skipped, fs.ErrPermission) {
		t.Errorf("in another user's folder: %+v, %v", f, err)
	}
	for _, path := range []string{filepath.Join(closed, "acpdrive", "agents.json"), unreadable} {
		if _, err := Read(path); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
