package proc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Linux is the Kernel that reads /proc. Tests set its fields to imitate an older one.
type Linux struct {
	Pidfds    func() bool
	GroupFlag int // if not 0, replaces PIDFD_SIGNAL_PROCESS_GROUP
}

// Native returns this platform's Kernel.
func Native() Kernel { return Linux{Pidfds: sync.OnceValue(havePidfds)} }

// checkProc refuses a /proc of another PID namespace, whose numbers name other
// processes than they do in our system calls.
func checkProc() error {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return fmt.Errorf("/proc is not available: %w", err)
	}
	if self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another PID namespace")
	}
	return nil
}

// List takes each serial from the inode number of /proc/PID, which comes with
// the listing. The kernel drops that inode with the process, and numbers the
// next from a counter.
func (Linux) List() (all []Entry, settled bool, err error) {
	if err := checkProc(); err != nil {
		return nil, false, err
	}
	before := lastPID()
	all, err = readNumbered("/proc")
	return all, before != "" && before == lastPID(), err
}

// lastPID returns the PID that was handed out last in our namespace, or ""
// if /proc does not say.
func lastPID() string {
	text, _ := readProc("/proc/loadavg", 128)
	return string(text[bytes.LastIndexByte(text, ' ')+1:])
}

var direntBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// readNumbered lists the entries of dir whose names are numbers. os.ReadDir
// would drop their inode numbers.
func readNumbered(dir string) ([]Entry, error) {
	fd, err := openProc(dir)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf := direntBuffers.Get().(*[32 << 10]byte)
	defer direntBuffers.Put(buf)
	var all []Entry
	for {
		var n int
		err := retryEINTR(func() (err error) {
			n, err = unix.Getdents(fd, buf[:])
			return err
		})
		if err != nil || n == 0 {
			return all, procError(dir, err)
		}
		// A linux_dirent64 has the inode at 0, its length at 16, the name at 19.
		all = slices.Grow(all, n/24)
		for b := buf[:n]; len(b) > 0; b = b[binary.NativeEndian.Uint16(b[16:]):] {
			e := Entry{PID: int(leadingNumber(b[19:])), Serial: binary.NativeEndian.Uint64(b)}
			if e.Serial == 1 { // the kernel could not make the inode
				e.Serial = 0
			}
			if e.PID > 0 {
				all = append(all, e)
			}
		}
	}
}

func leadingNumber(b []byte) (n uint64) {
	for _, c := range b {
		if c < '0' || c > '9' {
			break
		}
		n = n*10 + uint64(c-'0')
	}
	return n
}

// procStat is /proc/PID/stat, as proc_pid_stat(5) describes it.
type procStat struct {
	Info
	cpu, reapedCPU time.Duration
	sizes          [2]uint64 // virtual and resident
	forked         bool      // it has not called exec since
	kernelThread   bool
	exiting        bool // the main thread is exiting, or has exited
	threads        int
	loaded         bool // the last exec has finished setting up the program's memory
	envSize        uint64
}

// errHidden is the answer for a process that exists, and that /proc denies.
var errHidden = fmt.Errorf("/proc hides it: %w", fs.ErrPermission)

// readStat returns ESRCH only if kill(2) agrees. /proc also denies a live
// process under hidepid, when it is covered, and for a moment when a thread
// other than the main one calls exec.
func readStat(pid int) (procStat, error) {
	for range 3 {
		stat, err := readStatOnce(pid)
		if err == nil && stat.threads > 0 || err != nil && !errors.Is(err, unix.ESRCH) {
			return stat, err
		}
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return procStat{}, procError(procPath(pid, "stat"), unix.ESRCH)
		}
	}
	return procStat{}, errHidden
}

func readStatOnce(pid int) (procStat, error) {
	path := procPath(pid, "stat")
	text, err := readProc(path, 1024)
	if err != nil {
		return procStat{}, err
	}
	// The name may hold anything, parentheses and newlines included.
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	fields := bytes.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 20 {
		return procStat{}, fmt.Errorf("read %s: unknown format", path)
	}
	field := func(n int) uint64 {
		if n-3 >= len(fields) {
			return 0
		}
		return leadingNumber(fields[n-3])
	}
	const pfExiting, pfForkNoExec, pfSignaled, pfKthread = 0x4, 0x40, 0x400, 0x200000
	zombie := fields[0][0] == 'Z' || fields[0][0] == 'X'
	return procStat{
		Info: Info{
			Parent: int(field(4)), Group: int(field(5)), Session: int(field(6)),
			Start: field(22), Name: string(text[open+1 : end]), Dead: zombie && field(20) <= 1,
			Killed: field(9)&pfSignaled != 0 || field(31)&(1<<(unix.SIGKILL-1)) != 0, // taken, or pending
		},
		cpu:          time.Duration(field(14)+field(15)) * tick,
		reapedCPU:    time.Duration(field(16)+field(17)) * tick,
		sizes:        [2]uint64{field(23), field(24)},
		forked:       field(9)&pfForkNoExec != 0,
		kernelThread: field(9)&pfKthread != 0,
		exiting:      zombie || field(9)&pfExiting != 0,
		threads:      int(field(20)),
		loaded:       field(26) != 0, // start_code
		envSize:      field(51) - field(50),
	}, nil
}

func (Linux) Inspect(pid int) (Info, error) {
	stat, err := readStat(pid)
	return stat.Info, err
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func openProc(path string) (fd int, err error) {
	err = retryEINTR(func() (err error) {
		fd, err = unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, procError(path, err)
}

// readProc is os.ReadFile in half the system calls; size is a guess.
func readProc(path string, size int) ([]byte, error) {
	fd, err := openProc(path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for buf := make([]byte, 0, size); ; buf = slices.Grow(buf, 1) {
		n, err := unix.Read(fd, buf[len(buf):cap(buf)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, procError(path, err)
		case n == 0:
			return buf, nil
		default:
			buf = buf[:len(buf)+n]
		}
	}
}

func procError(path string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, unix.ENOENT) {
		err = unix.ESRCH
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

// ReadRealm leaves empty what /proc does not show, and then returns an error too.
func ReadRealm() (Realm, error) {
	if err := checkProc(); err != nil {
		return Realm{}, err
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel without them has one
		return Realm{}, err
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Realm{Boot: string(bytes.TrimSpace(boot)), Namespace: namespace}, err
}
