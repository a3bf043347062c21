//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"syscall"
)

// noWait keeps the opening of a FIFO from waiting for its other end, and a
// terminal from becoming ours.
const noWait = syscall.O_NONBLOCK | syscall.O_NOCTTY

// keepOwner does what it may: only root can give a file away.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = file.Chown(-1, int(stat.Gid))
	}
}
