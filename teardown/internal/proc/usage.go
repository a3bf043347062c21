package proc

import "time"

// Usage is what one process was using at one moment.
type Usage struct {
	Info
	// ReapedCPU is the time of the descendants that the process has waited for.
	ReapedCPU time.Duration
	CPU       time.Duration
	// Memory counts the bytes that the kernel cannot drop: no reservations, and
	// no pages of mapped files. It may include pages that other processes have too.
	Memory int64
}

// Gauge reads what processes use. Each method describes whichever process has
// the PID now. NativeGauge is this platform's.
type Gauge interface {
	// Clock is a cheap reading that changes whenever the process has run.
	Clock(pid int) (time.Duration, error)
	Usage(pid int) (Usage, error)
	// Share is Usage.Memory with each shared page divided among its users. It
	// is slow, and can block. It returns errors.ErrUnsupported where Usage.Memory
	// needs no such correction.
	Share(pid int) (int64, error)
}

// NativeGauge is this platform's Gauge.
type NativeGauge struct{}

// Totals are the kernel's figures for processes that have ended.
type Totals struct {
	CPU time.Duration
	// PeakMemory is 0 if the kernel's figure cannot be trusted.
	PeakMemory int64
}

// Moment is a place in the order in which processes are born.
type Moment struct {
	start   uint64 // as Identity.Start
	lastPID int    // the newest process, where start is too coarse to tell; or 0
}

// Precedes reports whether the process was born after m.
func (m Moment) Precedes(id Identity) bool {
	if id.Start != m.start {
		return id.Start > m.start
	}
	// PIDs rise until they wrap, and one tick hands out far fewer than this.
	const perTick = 1 << 14
	distance := id.PID - m.lastPID
	return m.lastPID == 0 || 0 < distance && distance < perTick || distance < -perTick
}
