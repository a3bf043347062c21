//go:build unix

package stubagent

import (
	"os"
	"os/exec"
	"syscall"
)

func (c Child) configure(cmd *exec.Cmd, input *os.File) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: c.Setsid, Setpgid: c.Setpgid}
	if c.HoldPipes {
		cmd.ExtraFiles = []*os.File{input}
	}
}

// inheritedInput is, in a child, the stub's input if configure passed it on.
func inheritedInput(c Child) *os.File {
	if !c.HoldPipes {
		return nil
	}
	return os.NewFile(3, "input")
}
