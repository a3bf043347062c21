//go:build unix

package acptemporal

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// checkPrivate refuses a folder in which another user could plant a claim or a
// link. Anyone can make it first, since its name is known.
func checkPrivate(folder string) error {
	info, err := os.Lstat(folder)
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Mode().Perm()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder that only this user can write to", folder)
	}
	return nil
}

// exists reports whether some process has the PID. It sends no signal.
func exists(pid int) bool { return pid > 0 && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
