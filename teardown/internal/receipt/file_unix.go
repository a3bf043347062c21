//go:build linux || darwin

package receipt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

// publishLocked writes text to draft and renames it to path. The file it
// returns holds an exclusive lock, which the kernel drops however we die.
func publishLocked(draft, path string, text []byte) (*os.File, error) {
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	// Where the file system has no locks, the owner's identity still counts.
	_ = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if _, err = f.Write(text); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Open follows no link, and does not wait on a FIFO.
func Open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

// Held reports whether some process holds the owner's lock. The probe
// is a shared lock, so that readers do not take each other for owners.
func Held(f *os.File) bool {
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// checkOwner refuses a file that another user could have written. Root
// is no exception: a forged receipt would have it signal any process.
func checkOwner(_ *os.File, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("the receipt belongs to another user (uid %d)", stat.Uid)
	}
	if mode := info.Mode().Perm(); mode&0o022 != 0 {
		return fmt.Errorf("other users can write to the receipt (mode %04o)", mode)
	}
	return nil
}

// LockFolder makes reapers take turns, so that an orphan gets one TERM and its
// whole grace. They are safe without it, and go on without it where the folder
// cannot be locked.
func LockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return func() {}, nil //nolint:nilerr // reading the folder reports it
	}
	unlock = func() { _ = f.Close() }
	// A blocking flock cannot be interrupted by ctx.
	for errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			unlock()
			return nil, fmt.Errorf("wait for another reaper: %w", context.Cause(ctx))
		case <-time.After(10 * time.Millisecond):
		}
	}
	return unlock, nil
}

// Remove removes the receipt of a dead keeper, once the host has ended
// the tree.
func Remove(stateDir string, m proc.Marker) {
	if stateDir != "" {
		_, tree := m.Split()
		path := Path(stateDir, tree)
		os.Remove(path)
		os.Remove(path + DraftExt)
	}
}
