package proc

import (
	"os"
	"strconv"
	"strings"
)

// ListeningPorts returns the TCP ports on which each of the processes listens.
// It leaves out a process whose descriptors may not be read.
func ListeningPorts(pids []int) map[int][]int {
	ports := map[int][]int{}
	listeners := map[string]map[string]int{} // by network namespace
	for _, pid := range pids {
		network, _ := os.Readlink(procPath(pid, "ns/net"))
		fds, _ := os.ReadDir(procPath(pid, "fd"))
		for _, fd := range fds {
			target, _ := os.Readlink(procPath(pid, "fd/"+fd.Name()))
			inode, isSocket := strings.CutPrefix(strings.TrimSuffix(target, "]"), "socket:[")
			if !isSocket {
				continue
			}
			if listeners[network] == nil {
				listeners[network] = readListeners(pid)
			}
			if port, ok := listeners[network][inode]; ok {
				ports[pid] = append(ports[pid], port)
			}
		}
	}
	return ports
}

// readListeners returns the port of each listening socket in the process's
// network namespace, by inode. It returns nil if the process has exited.
func readListeners(pid int) map[string]int {
	const address, state, inode, listening = 1, 3, 9, "0A"
	v4, err := readProc(procPath(pid, "net/tcp"), 16<<10)
	if err != nil {
		return nil
	}
	v6, _ := readProc(procPath(pid, "net/tcp6"), 16<<10) // absent without IPv6
	ports := map[string]int{}
	for line := range strings.Lines(string(v4) + string(v6)) {
		if f := strings.Fields(line); len(f) > inode && f[state] == listening {
			_, hex, _ := strings.Cut(f[address], ":")
			port, _ := strconv.ParseUint(hex, 16, 16)
			ports[f[inode]] = int(port)
		}
	}
	return ports
}
