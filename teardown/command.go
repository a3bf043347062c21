package teardown

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Command describes a process to start. It is a plain value: Start keeps
// nothing of it but Hangup.
type Command struct {
	// Path is the program. A bare name is looked up in the host's PATH. A
	// relative path is relative to the host's directory, not to Dir.
	Path string

	// Args are the arguments, without the program's name.
	Args []string

	// Dir is the working directory. Empty means the host's.
	Dir string

	// Env holds "KEY=value" entries, of which the last for a key wins. Nil
	// means the host's environment. Start adds ACPDRIVE_MARKER either way.
	Env []string

	// Stdin, Stdout and Stderr are the child's ends; nil is the null device.
	// The caller closes them after Start. A keeper keeps no copy.
	Stdin, Stdout, Stderr *os.File

	// SysProcAttr may adjust the attributes before the start, for instance to
	// set credentials. The session, the group and the pidfd are this
	// package's, and changes to them are overridden.
	SysProcAttr func(*syscall.SysProcAttr)

	// Hangup is the ladder's first step, such as closing stdin. Nil skips the
	// step and its wait. It is called at most once, on a goroutine of its own.
	// It is not called if the leader has exited or Stop's context has ended.
	Hangup func()

	// Linger lets the rest of the tree, such as what "server &" started, run on
	// after the leader exits. The caller must then call Stop to end it. A keeper
	// still ends it when the host dies.
	Linger bool

	// Confine limits whom the tree can signal and where it can write or read.
	// The zero value limits nothing.
	Confine Confinement

	// Limits bound the tree's memory and its number of processes.
	Limits Limits

	// Within, if not nil, is a running tree that this one counts as part of: for
	// its Limits, its Resources and its Members. When a limit ends that tree, it
	// ends this one too. In all else the two stay apart.
	Within *Process
}

func (c Command) prepare(m proc.Marker) (proc.Spec, error) {
	if c.Path == "" {
		return proc.Spec{}, errors.New("no program named")
	}
	hasNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	if slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) {
		return proc.Spec{}, fmt.Errorf("an argument or environment entry holds a NUL byte: %w", syscall.EINVAL)
	}
	if err := checkDir(c.Dir); err != nil {
		return proc.Spec{}, fmt.Errorf("working directory %q: %w", c.Dir, err)
	}
	path, err := lookPath(c.Path)
	if err != nil {
		return proc.Spec{}, err
	}
	attr := new(syscall.SysProcAttr)
	if c.SysProcAttr != nil {
		c.SysProcAttr(attr)
	}
	return proc.Spec{
		Linger: c.Linger,
		Path:   path,
		Argv:   append([]string{c.Path}, c.Args...),
		Dir:    c.Dir,
		Env:    m.AddTo((&exec.Cmd{Env: c.Env, Dir: c.Dir}).Environ()),
		Files:  []*os.File{c.Stdin, c.Stdout, c.Stderr},
		Attr:   attr,
	}, nil
}

// checkDir runs before the start because the kernel gives the same ENOENT for
// a missing directory as for a missing program.
func checkDir(dir string) error {
	if dir == "" {
		return nil
	}
	info, err := os.Stat(dir)
	if err != nil {
		return proc.Cause(err)
	}
	if !info.IsDir() {
		return syscall.ENOTDIR
	}
	return nil
}

func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	switch {
	case err == nil:
		return filepath.Abs(path)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EISDIR):
		return "", fmt.Errorf("not executable: %w", proc.Cause(err))
	}
	return "", proc.Cause(err)
}
