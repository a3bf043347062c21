package proc

import (
	"errors"
	"math"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// job is a Job Object. No member may break away from it and no child inherits
// its handle, so when its owner dies, however that happens, its members do.
type job windows.Handle

// memorySlack is how far above a memory limit the job's own limit lies.
const memorySlack = 64 << 20

// newJob makes a job. At its limits Windows kills nothing, but refuses whoever asks
// next, and that may be the agent. So they lie a little above the caller's: in the
// gap, the sampler sees that the tree does not fit, and chooses what to kill.
func newJob(maxMemory int64, maxProcesses int) (job, error) {
	h, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, os.NewSyscallError("CreateJobObject", err)
	}
	info := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	basic := &info.BasicLimitInformation
	basic.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if maxMemory > 0 {
		basic.LimitFlags |= windows.JOB_OBJECT_LIMIT_JOB_MEMORY
		info.JobMemoryLimit = uintptr(min(uint64(maxMemory)+memorySlack, math.MaxUint))
	}
	if maxProcesses > 0 {
		basic.LimitFlags |= windows.JOB_OBJECT_LIMIT_ACTIVE_PROCESS
		basic.ActiveProcessLimit = uint32(min(uint64(maxProcesses)+1, math.MaxUint32))
	}
	if err := job(h).limit(info); err != nil {
		job(h).close()
		return 0, err
	}
	return job(h), nil
}

func (j job) limit(info *windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION) error {
	// x/sys takes the address as a number, which would not follow a stack that moves.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(info)
	_, err := windows.SetInformationJobObject(windows.Handle(j), windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(info)), uint32(unsafe.Sizeof(*info)))
	return os.NewSyscallError("SetInformationJobObject", err)
}

// adopt puts a suspended process in the job and only then lets it run, so that
// all that it starts is in the job too.
func (j job) adopt(process windows.Handle) error {
	if err := windows.AssignProcessToJobObject(windows.Handle(j), process); err != nil {
		return os.NewSyscallError("AssignProcessToJobObject", err)
	}
	// ResumeThread would need the thread's handle, which StartProcess closes.
	if status, _, _ := ntResumeProcess.Call(uintptr(process)); uint32(status) != 0 {
		return os.NewSyscallError("NtResumeProcess", windows.NTStatus(status))
	}
	return nil
}

func (j job) pids() ([]uintptr, error) {
	// A JOBOBJECT_BASIC_PROCESS_ID_LIST is two 32-bit counts, then the PIDs.
	type counts struct{ assigned, listed uint32 }
	const word = unsafe.Sizeof(uintptr(0))
	var pinner runtime.Pinner
	defer pinner.Unpin()
	for size := 64; ; size *= 4 {
		list := make([]uintptr, size)
		pinner.Pin(&list[0])
		err := windows.QueryInformationJobObject(windows.Handle(j), windows.JobObjectBasicProcessIdList,
			uintptr(unsafe.Pointer(&list[0])), uint32(size)*uint32(word), nil)
		if err == nil {
			return list[unsafe.Sizeof(counts{})/word:][:(*counts)(unsafe.Pointer(&list[0])).listed], nil
		}
		if !errors.Is(err, windows.ERROR_MORE_DATA) {
			return nil, os.NewSyscallError("QueryInformationJobObject", err)
		}
	}
}

// totals leaves a figure that cannot be read at zero.
func (j job) totals() Totals {
	accounting := new(struct { // a JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		user, kernel int64
		_            [4]int64
	})
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(accounting)
	pinner.Pin(limits)
	_ = windows.QueryInformationJobObject(windows.Handle(j), windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(accounting)), uint32(unsafe.Sizeof(*accounting)), nil)
	_ = windows.QueryInformationJobObject(windows.Handle(j), windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)), nil)
	return Totals{CPU: time.Duration(accounting.user+accounting.kernel) * interval, PeakMemory: int64(limits.PeakJobMemoryUsed)}
}

func (j job) terminate() error {
	return os.NewSyscallError("TerminateJobObject", windows.TerminateJobObject(windows.Handle(j), killedCode))
}

func (j job) close() { _ = windows.CloseHandle(windows.Handle(j)) }
