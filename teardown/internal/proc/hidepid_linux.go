package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// lastHidepid answers when the list of mounts cannot be read, as for lack of a descriptor.
var lastHidepid atomic.Bool

// CheckVisibility returns an error if the process list may leave out processes
// of our own user. With hidepid, /proc shows only those that we may trace.
func CheckVisibility() error {
	var caps [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0]) == nil && caps[0].Effective&(1<<unix.CAP_SYS_PTRACE) != 0 {
		return nil
	}
	if mounts, err := readProc("/proc/self/mounts", 8<<10); err == nil {
		groups, _ := os.Getgroups()
		lastHidepid.Store(hidesProcesses(string(mounts), append(groups, os.Getegid())))
	}
	if lastHidepid.Load() {
		return errors.New("/proc is mounted with hidepid, so only a keeper can find a non-dumpable process such as ssh-agent")
	}
	return nil
}

// hidesProcesses judges the topmost mount on /proc for a member of groups.
func hidesProcesses(mounts string, groups []int) bool {
	var options []string
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[1] == "/proc" {
			options = strings.Split(fields[3], ",")
		}
	}
	hidepid, exempt := "", 0
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "hidepid": // absent when it is off
			hidepid = value
		case "gid":
			exempt, _ = strconv.Atoi(value)
		}
	}
	return hidepid == "ptraceable" || hidepid != "" && !slices.Contains(groups, exempt)
}
