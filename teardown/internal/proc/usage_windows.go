package proc

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
	getExtendedTCPTable  = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")
)

// memoryCounters is a PROCESS_MEMORY_COUNTERS.
type memoryCounters struct {
	size, _   uint32
	_         [6]uintptr
	committed uintptr // PagefileUsage
	_         uintptr
}

// interval is the unit of the kernel's times.
const interval = 100 * time.Nanosecond

func intervals(t windows.Filetime) uint64 { return uint64(t.HighDateTime)<<32 | uint64(t.LowDateTime) }

// Clock has no cheap answer: Windows counts CPU time in ticks, and a process
// can commit any amount of memory between two of them.
func (NativeGauge) Clock(int) (time.Duration, error) { return 0, errors.ErrUnsupported }

// Usage takes the private commit for memory, as a job's limit does. Its Parent
// is the creator's PID, which a younger process may have by now.
func (NativeGauge) Usage(pid int) (Usage, error) {
	h, err := openWindowsHandle(pid)
	if err != nil {
		return Usage{}, err
	}
	defer h.Close()
	u := Usage{Info: Info{Start: h.id.Start, Name: h.name(), Dead: h.Gone()}}
	var created, exited, inKernel, inUser windows.Filetime
	if err := windows.GetProcessTimes(h.process, &created, &exited, &inKernel, &inUser); err != nil {
		return Usage{}, os.NewSyscallError("GetProcessTimes", err)
	}
	u.CPU = time.Duration(intervals(inKernel)+intervals(inUser)) * interval
	var basic windows.PROCESS_BASIC_INFORMATION
	if windows.NtQueryInformationProcess(h.process, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil) == nil {
		u.Parent = int(basic.InheritedFromUniqueProcessId)
	}
	counters := memoryCounters{size: uint32(unsafe.Sizeof(memoryCounters{}))}
	if ok, _, err := getProcessMemoryInfo.Call(uintptr(h.process), uintptr(unsafe.Pointer(&counters)), uintptr(counters.size)); ok == 0 && !h.Gone() {
		return Usage{}, os.NewSyscallError("GetProcessMemoryInfo", err)
	}
	u.Memory = int64(counters.committed)
	return u, nil
}

// Share is not needed: a private commit is one process's.
func (NativeGauge) Share(int) (int64, error) { return 0, errors.ErrUnsupported }

// CommandLine returns the process's arguments, or nil if they cannot be read.
func CommandLine(pid int) []string {
	h, err := openWindowsHandle(pid)
	if err != nil {
		return nil
	}
	defer h.Close()
	answer := new(struct {
		windows.NTUnicodeString
		_ [1 << 15]uint16
	})
	if windows.NtQueryInformationProcess(h.process, windows.ProcessCommandLineInformation, unsafe.Pointer(answer), uint32(unsafe.Sizeof(*answer)), nil) != nil {
		return nil
	}
	args, _ := windows.DecomposeCommandLine(answer.String())
	return args
}

// ListeningPorts returns the TCP ports on which each of the processes listens.
func ListeningPorts(pids []int) map[int][]int {
	ports := map[int][]int{}
	// The layouts of MIB_TCPROW_OWNER_PID and MIB_TCP6ROW_OWNER_PID.
	for _, row := range []struct{ family, size, port, pid int }{{windows.AF_INET, 24, 8, 20}, {windows.AF_INET6, 56, 20, 52}} {
		table := listenerTable(row.family)
		if table == nil {
			continue
		}
		for i := range int(binary.LittleEndian.Uint32(table)) {
			entry := table[4+i*row.size:]
			if pid := int(binary.LittleEndian.Uint32(entry[row.pid:])); slices.Contains(pids, pid) {
				ports[pid] = append(ports[pid], int(binary.BigEndian.Uint16(entry[row.port:])))
			}
		}
	}
	return ports
}

// listenerTable returns a count and that many rows, or nil.
func listenerTable(family int) []byte {
	const ownerPIDListener = 3
	for size := uint32(16 << 10); ; size *= 2 {
		table := make([]byte, size)
		code, _, _ := getExtendedTCPTable.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0, uintptr(family), ownerPIDListener, 0)
		switch windows.Errno(code) {
		case 0:
			return table
		case windows.ERROR_INSUFFICIENT_BUFFER:
		default:
			return nil
		}
	}
}

// StartTime returns when the process was born.
func StartTime(id Identity) time.Time {
	t := windows.Filetime{HighDateTime: uint32(id.Start >> 32), LowDateTime: uint32(id.Start)}
	return time.Unix(0, t.Nanoseconds())
}

// Now returns the present Moment.
func Now() Moment {
	var t windows.Filetime
	windows.GetSystemTimeAsFileTime(&t)
	return Moment{start: intervals(t)}
}
