//go:build !unix

package confine

import (
	"io/fs"
	"syscall"
)

func ownerOf(fs.FileInfo) (user, group int) { return -1, -1 }

func runsAs(*syscall.SysProcAttr) (user, group int) { return -1, -1 }
