//go:build linux || darwin

package teardown

import (
	"errors"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Host and keeper speak JSON over a socket. A named keeper may be of another
// release than its host. A field that is safe to ignore may simply be added. Any
// other addition takes a [keeperFeature].
//
// A job has the lowest version that can express it, so that the first release's
// keeper serves all that it can, and refuses the rest.
const (
	keeperVersionPlain = 1
	keeperVersion      = 2 // adds Needs
)

const keeperEnv = "ACPDRIVE_KEEPER"

// The keeper's descriptors. Its own 0, 1 and 2 are the null device.
const (
	keeperSocketFD = 3 + iota
	keeperStdinFD
	keeperStdoutFD
	keeperStderrFD
	keeperExtraFD // one that SysProcAttr names
)

// keeperJob is the host's first message. Text goes as bytes, because paths,
// arguments and the environment need not be UTF-8.
type keeperJob struct {
	Version                        int
	Path, Dir, StateDir            []byte
	Argv, Env                      [][]byte
	Attr                           *syscall.SysProcAttr
	Marker                         proc.Marker
	Hangup, Linger, KeepSurvivors  bool
	ExitGrace, TermGrace, KillWait time.Duration

	Needs []keeperFeature `json:",omitempty"`
	// Dry has the keeper answer whether it meets Needs, and start nothing.
	Dry bool `json:",omitempty"`

	// Host is for the receipt. So is Label, which needs featureLabel.
	Host  proc.Identity `json:",omitzero"`
	Label string        `json:",omitempty"`

	// These need featureConfine.
	Rules   *landlock.Ruleset `json:",omitempty"`
	TempDir []byte            `json:",omitempty"`
}

// keeperOrder is each later message. The end of the stream counts as orderStop.
type keeperOrder string

const (
	orderStop  keeperOrder = "stop"
	orderHurry keeperOrder = "hurry"
)

// keeperEvent is a message to the host, with one field set.
type keeperEvent struct {
	Failed  *keeperError   `json:",omitempty"`
	Started *proc.Identity `json:",omitempty"`
	Hangup  bool           `json:",omitempty"`
	Signal  *Signal        `json:",omitempty"`
	Exited  *ExitStatus    `json:",omitempty"`
	Report  *Report        `json:",omitempty"`
}

// keeperError is a start error that still works with errors.Is in the host.
type keeperError struct {
	Text  string
	Errno syscall.Errno
	// Version is the keeper's own. The first release's sends none.
	Version int `json:",omitempty"`
	// Lacks is a feature in the job's Needs that the keeper does not have.
	Lacks keeperFeature `json:",omitempty"`
}

func newKeeperError(err error) *keeperError {
	e := &keeperError{Text: err.Error(), Version: keeperVersion}
	e.Errno, _ = errors.AsType[syscall.Errno](err)
	if lacks, ok := errors.AsType[*keeperLacksError](err); ok {
		e.Lacks = lacks.feature
	}
	return e
}

// refusalOf returns e as the answer to job, from the keeper at path.
func (e *keeperError) refusalOf(job keeperJob, path string) error {
	switch {
	case e.Lacks != "":
		return &keeperLacksError{path, e.Lacks}
	case e.Version == 0 && len(job.Needs) > 0:
		return &keeperLacksError{path, job.Needs[0]}
	}
	return e
}

func (e *keeperError) Error() string { return e.Text }

func (e *keeperError) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}

func convertAll[To, From string | []byte](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}
