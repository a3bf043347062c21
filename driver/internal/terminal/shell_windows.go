package terminal

import (
	"cmp"
	"os"
	"slices"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown"
)

func shell(line string) (string, []string) {
	return cmp.Or(os.Getenv("ComSpec"), "cmd.exe"), []string{"/d", "/s", "/c", line}
}

// quoteForShell hands a line to cmd.exe as it is: cmd.exe does not understand
// the usual quoting of arguments. It comes last, so that a command which a hook
// has wrapped is left alone.
func quoteForShell(cmd teardown.Command) teardown.Command {
	if len(cmd.Args) == 0 {
		return cmd
	}
	line, adjust := cmd.Args[len(cmd.Args)-1], cmd.SysProcAttr
	if path, args := shell(line); cmd.Path == path && slices.Equal(cmd.Args, args) {
		cmd.SysProcAttr = func(attr *syscall.SysProcAttr) {
			attr.CmdLine = syscall.EscapeArg(path) + ` /d /s /c "` + line + `"`
			if adjust != nil {
				adjust(attr)
			}
		}
	}
	return cmd
}
