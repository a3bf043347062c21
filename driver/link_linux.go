package driver

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// mayBeExiting reports false if the process is seen to be running on. It only
// chooses how long to wait, so a PID that has been reused does no harm.
func mayBeExiting(pid int) bool {
	const (
		flagsField = 6   // of stat, counted from the state
		pfExiting  = 0x4 // set before a process's files are closed
	)
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if err != nil || len(fields) <= flagsField {
		return true
	}
	flags, err := strconv.ParseUint(string(fields[flagsField]), 10, 64)
	return err != nil || flags&pfExiting != 0
}
