package proc

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
)

// Spec is a teardown.Command made ready for the kernel.
type Spec struct {
	Linger bool     // as in teardown.Command
	Path   string   // absolute
	Argv   []string // with argv[0]
	Dir    string
	Env    []string             // without duplicates, with the marker
	Files  []*os.File           // descriptors 0, 1, 2 and so on; nil is the null device
	Attr   *syscall.SysProcAttr // never nil

	KeepSurvivors bool // as in teardown.Options

	// MaxMemory and MaxProcesses are for a Job Object, as in teardown.Limits.
	MaxMemory    int64
	MaxProcesses int

	Rules   *landlock.Ruleset // nil for none
	TempDir string            // for the leader's parent to make and remove, unless empty
}

// Cause strips the wrappers that repeat a name which our own message gives.
func Cause(err error) error {
	if e, ok := errors.AsType[*exec.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return err
}

// IsShortage reports whether err is a lack of descriptors or memory.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
