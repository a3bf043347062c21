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
	// step and its wait. It is called at most once, on a goroutine of its own,
	// and not at all if the leader has exited or the caller's context has ended.
	Hangup func()

	// Linger puts off the sweep that follows the leader's exit until Stop, which
	// must then be called: what "server &" started runs on meanwhile. A keeper
	// still sweeps when the host dies.
	Linger bool
}

// launch is a Command made ready for the kernel.
type launch struct {
	linger bool
	path   string   // absolute
	argv   []string // with argv[0]
	dir    string
	env    []string             // without duplicates, with the marker
	files  []*os.File           // descriptors 0, 1, 2 and so on; nil is the null device
	attr   *syscall.SysProcAttr // never nil

	keepSurvivors bool // as in Options
}

func (c Command) prepare(m marker) (launch, error) {
	if c.Path == "" {
		return launch{}, errors.New("no program named")
	}
	hasNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	if slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) {
		return launch{}, fmt.Errorf("an argument or environment entry holds a NUL byte: %w", syscall.EINVAL)
	}
	if err := checkDir(c.Dir); err != nil {
		return launch{}, fmt.Errorf("working directory %q: %w", c.Dir, err)
	}
	path, err := lookPath(c.Path)
	if err != nil {
		return launch{}, err
	}
	attr := new(syscall.SysProcAttr)
	if c.SysProcAttr != nil {
		c.SysProcAttr(attr)
	}
	return launch{
		linger: c.Linger,
		path:   path,
		argv:   append([]string{c.Path}, c.Args...),
		dir:    c.Dir,
		env:    m.addTo((&exec.Cmd{Env: c.Env, Dir: c.Dir}).Environ()),
		files:  []*os.File{c.Stdin, c.Stdout, c.Stderr},
		attr:   attr,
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
		return cause(err)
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
		return "", fmt.Errorf("not executable: %w", cause(err))
	}
	return "", cause(err)
}

// cause strips the wrappers that repeat a name which our own message gives.
func cause(err error) error {
	if e, ok := errors.AsType[*exec.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return err
}
