package terminal

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Lookup finds programs as a shell in Dir would.
type Lookup struct {
	Dir string
	// Path is the command's own PATH. Empty means the system's default.
	Path string
	// Shell runs a command line. Empty means the system's.
	Shell string
}

// Program returns what to run for a command. A command that has no arguments and
// names no program is a command line, and is given to the shell. missing says
// that the program is a bare name which is not in Path; starting it would
// search this process's PATH instead.
func (l Lookup) Program(command string, args []string) (program string, _ []string, missing bool) {
	program, found := l.find(command)
	if !found && len(args) == 0 {
		shell := cmp.Or(l.Shell, systemShell())
		return shell, shellArgs(shell, command), false
	}
	return program, args, !found && isBare(command)
}

func isBare(command string) bool {
	return !strings.ContainsAny(command, "/"+string(filepath.Separator))
}

func (l Lookup) find(command string) (program string, found bool) {
	if !isBare(command) {
		program = from(l.Dir, command)
		_, err := exec.LookPath(program)
		return program, err == nil
	}
	for _, entry := range filepath.SplitList(cmp.Or(l.Path, defaultPath())) {
		program, err := exec.LookPath(filepath.Join(from(l.Dir, entry), command))
		if err != nil {
			continue
		}
		// A hook that judges the command sees the bare name where that means the same.
		if ours, _ := exec.LookPath(command); ours == program && l.Path == os.Getenv("PATH") {
			return command, true
		}
		return program, true
	}
	return command, false
}

// from does not clean the path: ".." out of a linked directory is not lexical.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + strings.TrimPrefix(path, "./")
}
