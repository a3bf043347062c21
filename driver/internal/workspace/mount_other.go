//go:build !linux

package workspace

import "os"

func isMountPoint(*os.File) bool { return false }
