package terminal

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Program returns what to run for a command, as a shell in dir with the given
// PATH would find it. Only a command that has no arguments, and is not itself a
// program, is taken for a command line and given to the shell.
func Program(command string, args []string, dir, path string) (string, []string) {
	program, found := find(command, dir, path)
	if !found && len(args) == 0 {
		return shell(command)
	}
	return program, args
}

func find(command, dir, path string) (program string, found bool) {
	if strings.ContainsAny(command, "/"+string(filepath.Separator)) {
		program = from(dir, command)
	} else if program = command; path != os.Getenv("PATH") {
		for _, entry := range filepath.SplitList(path) {
			if found, err := exec.LookPath(filepath.Join(from(dir, entry), command)); err == nil {
				return found, true
			}
		}
	}
	_, err := exec.LookPath(program)
	return program, err == nil
}

// from does not clean the path: ".." out of a linked directory is not lexical.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + strings.TrimPrefix(path, "./")
}
