package proc

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Markers trusts an empty environment only when the process's stat agrees. An
// environment also reads as empty during an exec, and after the main thread has
// exited.
//
// An exec sets env_end to env_start, then counts the variables, then sets the
// real env_end, and only then start_code. So start_code shows that it is over.
func (Linux) Markers(pid int) ([]Marker, error) {
	var stat procStat
	unreadable := 0
	for pause := 50 * time.Microsecond; pause < 250*time.Millisecond; pause *= 2 {
		environ, readErr := readEnviron(procPath(pid, "environ"))
		if len(environ) > 0 {
			return ParseMarkers(environ), nil
		}
		var err error
		switch stat, err = readStat(pid); {
		case err != nil || stat.kernelThread:
			return nil, err
		case stat.exiting && stat.threads == 1:
			return nil, unix.ESRCH
		case stat.exiting:
			if environ, err := environOfThreads(pid); len(environ) > 0 || err != nil {
				return ParseMarkers(environ), err
			}
		case readErr != nil && !errors.Is(readErr, unix.ESRCH):
			return nil, readErr
		case !stat.loaded:
			unreadable = 0
		case stat.envSize == 0:
			return nil, nil
		default:
			// Either an exec ended between the two reads, or the process has
			// unmapped its environment. Only the second goes on happening.
			if unreadable++; unreadable == 8 {
				return nil, nil
			}
		}
		time.Sleep(pause)
	}
	// Some sandboxes show no start_code for any process.
	if self, err := readStat(os.Getpid()); stat.exiting || err == nil && !self.loaded {
		return nil, nil
	}
	return nil, fmt.Errorf("process %d stays inside exec, so its environment cannot be read", pid)
}

// environOfThreads reads the environment through a thread other than the main one.
func environOfThreads(pid int) ([]byte, error) {
	threads, err := readNumbered(procPath(pid, "task"))
	for _, t := range threads {
		environ, err := readEnviron(procPath(pid, "task/"+strconv.Itoa(t.PID)+"/environ"))
		if len(environ) > 0 || IsShortage(err) {
			return environ, err
		}
	}
	return nil, err
}

// readEnviron returns a whole environment or none, because it reads it in one
// system call. The kernel keeps the process's memory for the length of one read
// only. If an exec frees it between two reads, the second looks like the end of
// the file.
func readEnviron(path string) ([]byte, error) {
	fd, err := openProc(path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for size := 16 << 10; ; size *= 8 {
		buf, n := make([]byte, size), 0
		err := retryEINTR(func() (err error) {
			n, err = unix.Pread(fd, buf, 0)
			return err
		})
		if err != nil || n < size {
			return buf[:max(n, 0)], procError(path, err)
		}
	}
}
