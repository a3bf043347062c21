package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/acpdrive/acpdrive/teardown"
)

func systemShell() string { return cmp.Or(os.Getenv("ComSpec"), "cmd.exe") }

func defaultPath() string {
	dir, _ := windows.GetSystemDirectory()
	return dir
}

func shellArgs(shell, line string) []string {
	if isCmd(shell) {
		return []string{"/d", "/s", "/c", line}
	}
	return []string{"-c", line} // bash and PowerShell agree
}

func isCmd(program string) bool {
	return program == systemShell() || strings.TrimSuffix(strings.ToLower(filepath.Base(program)), ".exe") == "cmd"
}

// adaptToShell refuses what cmd.exe would get wrong without a word, and hands it
// a command line as it is, since it does not understand the usual quoting. It
// comes last, so that a command which a hook has wrapped is left alone.
func adaptToShell(cmd teardown.Command) (teardown.Command, error) {
	if runsInCmd(cmd.Path) && strings.HasPrefix(filepath.FromSlash(cmd.Dir), `\\`) {
		return cmd, fmt.Errorf("cmd.exe cannot run in the UNC directory %q, and would run in the Windows folder instead: map the share to a drive", cmd.Dir)
	}
	if len(cmd.Args) == 0 || !isCmd(cmd.Path) {
		return cmd, nil
	}
	line, adjust := cmd.Args[len(cmd.Args)-1], cmd.SysProcAttr
	if slices.ContainsFunc(cmd.Args, func(arg string) bool { return strings.ContainsAny(strings.TrimSpace(arg), "\r\n") }) {
		return cmd, errors.New("cmd.exe would run only the first line of this command: join its lines with && or &")
	}
	if slices.Equal(cmd.Args, shellArgs(cmd.Path, line)) {
		cmd.SysProcAttr = func(attr *syscall.SysProcAttr) {
			attr.CmdLine = syscall.EscapeArg(cmd.Path) + ` /d /s /c "` + strings.Trim(line, "\r\n") + `"`
			if adjust != nil {
				adjust(attr)
			}
		}
	}
	return cmd, nil
}

// runsInCmd reports whether the program is cmd.exe or a batch file.
func runsInCmd(program string) bool {
	found, _ := exec.LookPath(program)
	ext := strings.ToLower(filepath.Ext(found))
	return isCmd(program) || ext == ".bat" || ext == ".cmd"
}
