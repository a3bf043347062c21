package proc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rusageInfo is a struct rusage_info_v1.
type rusageInfo struct {
	_                      [16]byte
	user, system           uint64
	_                      [5]uint64
	footprint              uint64
	_                      [2]uint64
	childUser, childSystem uint64
	_                      [4]uint64
}

// readRusage makes the system call behind proc_pid_rusage, which x/sys lacks.
func readRusage(pid int) (info rusageInfo, err error) {
	const callPIDRusage, version = 9, 1
	_, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, callPIDRusage, uintptr(pid), version, 0, uintptr(unsafe.Pointer(&info)), 0)
	if errno != 0 {
		err = os.NewSyscallError("proc_pid_rusage", errno)
	}
	return info, err
}

// machUnit is the unit of a rusageInfo's times, in nanoseconds.
var machUnit = sync.OnceValue(func() float64 {
	if hz, err := unix.SysctlUint64("hw.tbfrequency"); err == nil && hz > 0 {
		return 1e9 / float64(hz)
	}
	return 1
})

func machTime(units uint64) time.Duration { return time.Duration(float64(units) * machUnit()) }

// Clock reads the process's CPU time.
func (NativeGauge) Clock(pid int) (time.Duration, error) {
	r, err := readRusage(pid)
	return machTime(r.user + r.system), err
}

// Usage takes the physical footprint for memory, as Activity Monitor does.
func (NativeGauge) Usage(pid int) (Usage, error) {
	r, err := readRusage(pid)
	if err != nil {
		return Usage{}, err
	}
	info, err := Native().Inspect(pid)
	return Usage{Info: info, CPU: machTime(r.user + r.system), ReapedCPU: machTime(r.childUser + r.childSystem), Memory: int64(r.footprint)}, err
}

// Share is not needed: a footprint charges each page to one process.
func (NativeGauge) Share(int) (int64, error) { return 0, errors.ErrUnsupported }

// CommandLine returns the process's arguments, or nil if they cannot be read.
func CommandLine(pid int) []string {
	args, err := darwinCalls{}.ProcArgs(pid)
	if err != nil || len(args) < 4 {
		return nil
	}
	_, rest, _ := bytes.Cut(args[4:], []byte{0}) // the program's path
	words := strings.Split(string(bytes.TrimLeft(rest, "\x00")), "\x00")
	return words[:min(len(words), int(binary.NativeEndian.Uint32(args)))]
}

// ListeningPorts finds none on macOS.
func ListeningPorts([]int) map[int][]int { return nil }

// StartTime returns when the process was born.
func StartTime(id Identity) time.Time { return time.UnixMicro(int64(id.Start)) }

// Now returns the present Moment.
func Now() Moment { return Moment{start: uint64(time.Now().UnixMicro())} }

// rusageTotals converts the usage of reaped children. A child's peak may be the
// one that it had before its exec, which is at most our own.
func rusageTotals(r *unix.Rusage) Totals {
	t := Totals{CPU: time.Duration(r.Utime.Nano() + r.Stime.Nano())}
	var ours unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &ours) == nil && r.Maxrss > ours.Maxrss {
		t.PeakMemory = r.Maxrss
	}
	return t
}
