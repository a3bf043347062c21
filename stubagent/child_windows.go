package stubagent

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

func (c Child) configure(cmd *exec.Cmd, _ *os.File) {
	switch {
	case c.Setsid:
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
	case c.Setpgid:
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	}
}

func inheritedInput(Child) *os.File { return nil }
