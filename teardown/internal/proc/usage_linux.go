package proc

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of the times in /proc, USER_HZ.
const tick = 10 * time.Millisecond

// Clock reads the process's CPU clock, which takes one system call and no
// descriptor. The id is the one that clock_getcpuclockid(3) computes.
func (NativeGauge) Clock(pid int) (time.Duration, error) {
	const cpuClockSched = 2
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|cpuClockSched), &t)
	return time.Duration(t.Nano()), err
}

// Usage reads stat last, so that its start time vouches for all the reads.
func (g NativeGauge) Usage(pid int) (Usage, error) {
	cpu, _ := g.Clock(pid) // finer than stat's ticks, where the kernel has it
	memory, err := sumKilobytes(pid, "status", "RssAnon", "RssShmem", "VmSwap")
	if errors.Is(err, errors.ErrUnsupported) { // as under gVisor
		memory, err = sumKilobytes(pid, "status", "VmRSS")
	}
	stat, statErr := readStat(pid)
	// A zombie has no such lines, and only readStat can tell that a process is gone.
	if statErr != nil || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.ESRCH) {
		err = statErr
	}
	return Usage{Info: stat.Info, CPU: max(cpu, stat.cpu), ReapedCPU: stat.reapedCPU, Memory: memory}, err
}

// Share reads the proportional set size.
func (NativeGauge) Share(pid int) (int64, error) {
	stat, err := readStat(pid)
	if err != nil || stat.forked && borrowsMemory(pid, stat) {
		return 0, err
	}
	share, err := sumKilobytes(pid, "smaps_rollup", "Pss_Anon", "Pss_Shmem", "SwapPss")
	if errors.Is(err, unix.ESRCH) {
		// The file may be what is missing, or the main thread alone has exited.
		if stat, statErr := readStat(pid); statErr == nil && !stat.Dead {
			err = errors.ErrUnsupported
		}
	}
	return share, err
}

// borrowsMemory reports whether the process is between vfork and exec. /proc
// then shows all of its parent's memory as its own.
func borrowsMemory(pid int, stat procStat) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(pid), uintptr(stat.Parent), kcmpVM, 0, 0, 0)
	if errno == 0 {
		return order == 0
	}
	// Containers often refuse kcmp. A real fork starts without its parent's
	// pages of files, so its resident size differs.
	parent, err := readStat(stat.Parent)
	return err == nil && parent.sizes == stat.sizes
}

// sumKilobytes adds up the lines "KEY: N kB" of one of the process's files, in
// bytes. Without a line for the first key, the error is errors.ErrUnsupported.
func sumKilobytes(pid int, file string, keys ...string) (sum int64, err error) {
	text, err := readProc(procPath(pid, file), 2048)
	if err != nil {
		return 0, err
	}
	if file == "status" && bytes.Contains(text, []byte("\nState:\tZ")) {
		// If only the main thread has exited, the others show the memory.
		if threads, _ := readNumbered(procPath(pid, "task")); len(threads) > 1 {
			return sumKilobytes(pid, "task/"+strconv.Itoa(threads[1].PID)+"/status", keys...)
		}
	}
	for i, key := range keys {
		_, value, found := bytes.Cut(text, []byte("\n"+key+":"))
		if !found && i == 0 {
			return 0, errors.ErrUnsupported
		}
		sum += int64(leadingNumber(bytes.TrimLeft(value, " \t"))) << 10
	}
	return sum, nil
}

// CommandLine returns the process's arguments, or nil if they cannot be read.
func CommandLine(pid int) []string {
	text, _ := readProc(procPath(pid, "cmdline"), 1024)
	// A process that has set its title pads it with NULs.
	if text = bytes.TrimRight(text, "\x00"); len(text) == 0 {
		return nil
	}
	return strings.Split(string(text), "\x00")
}

func sinceBoot() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // cannot fail with this clock
	return time.Duration(t.Nano())
}

// StartTime returns when the process was born.
func StartTime(id Identity) time.Time {
	return time.Now().Add(time.Duration(id.Start)*tick - sinceBoot()).Round(tick)
}

// recent is the last answer of Now.
var recent struct {
	sync.Mutex
	Moment
	at time.Time
}

// Now returns the present Moment. It repeats an answer that is younger than a
// process takes to start, so that a loop of calls reads /proc seldom.
func Now() Moment {
	recent.Lock()
	defer recent.Unlock()
	if time.Since(recent.at) > 200*time.Microsecond {
		recent.at, recent.start = time.Now(), uint64(sinceBoot()/tick)
		recent.lastPID = int(leadingNumber([]byte(lastPID())))
	}
	return recent.Moment
}

// rusageTotals converts the usage of reaped children. At exec, the kernel files
// the peak of the memory that a child leaves behind, which is ours, as the
// child's. So only a figure well above our own peak says something of the child.
func rusageTotals(r *unix.Rusage) Totals {
	t := Totals{CPU: time.Duration(r.Utime.Nano() + r.Stime.Nano())}
	ours, err := sumKilobytes(unix.Getpid(), "status", "VmHWM")
	if peak := int64(r.Maxrss) << 10; err == nil && peak > ours+ours/8 { //nolint:unconvert // Maxrss has 32 bits on some systems
		t.PeakMemory = peak
	}
	return t
}
