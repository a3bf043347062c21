//go:build unix

package confine

import (
	"io/fs"
	"syscall"
)

func ownerOf(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// runsAs returns the user and group that attr gives a process, or -1 for ours.
func runsAs(attr *syscall.SysProcAttr) (user, group int) {
	if attr.Credential == nil {
		return -1, -1
	}
	return int(attr.Credential.Uid), int(attr.Credential.Gid)
}
