package workspace

import (
	"os"

	"golang.org/x/sys/unix"
)

// isMountPoint needs Linux 5.8. Before that, only a refused rename tells.
func isMountPoint(file *os.File) bool {
	var stat unix.Statx_t
	return unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
