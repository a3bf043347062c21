//go:build unix

package work

import (
	"syscall"
	"time"
)

func cpuTime() time.Duration {
	var use syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &use) // fails only on a bad argument
	return time.Duration(use.Utime.Nano() + use.Stime.Nano())
}
