package sandbox

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// Inside reports whether this process is in a sandbox. It asks the kernel, so
// no stray variable can talk a test into running an agent on an open network.
func Inside() bool {
	first, _ := os.ReadFile("/proc/1/cmdline")
	interfaces, err := net.Interfaces()
	if err != nil || !strings.HasPrefix(string(first), initName+"\x00") {
		return false
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return true
}

// Process is a process in the sandbox.
type Process struct {
	PID, Parent int
	Command     string
}

// Others lists every process in the sandbox but its first and the caller.
// A zombie counts, unless it is the first process's to reap.
func Others() ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var others []Process
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || pid == 1 || pid == os.Getpid() {
			continue
		}
		dir := "/proc/" + e.Name()
		stat, err := os.ReadFile(dir + "/stat")
		if err != nil {
			continue // It has just been reaped.
		}
		p := Process{PID: pid}
		var state string
		afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
		if _, err := fmt.Sscan(afterName, &state, &p.Parent); err != nil {
			return nil, fmt.Errorf("read %s/stat: %w", dir, err)
		}
		// A process whose main thread has exited looks like a zombie too.
		threads, _ := os.ReadDir(dir + "/task")
		if state == "X" || state == "Z" && p.Parent == 1 && len(threads) <= 1 {
			continue
		}
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		p.Command = strings.TrimSpace(strings.ReplaceAll(string(cmdline), "\x00", " "))
		others = append(others, p)
	}
	return others, nil
}
