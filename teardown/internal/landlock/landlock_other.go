//go:build !linux

package landlock

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// ABI returns 0, and why.
func ABI() (int, error) {
	return 0, fmt.Errorf("confinement needs Linux's Landlock, and this is %s", runtime.GOOS)
}

// Run fails, and does not call start.
func (Ruleset) Run([]*os.File, func()) error { return errors.ErrUnsupported }

// CheckAttr has nothing to check where Run always fails.
func (Ruleset) CheckAttr(*syscall.SysProcAttr) error { return nil }
