//go:build linux || darwin

package teardown

import (
	"errors"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Host and keeper speak JSON over a socket. A named keeper may be of another
// release than its host: fields may be added, and any other change takes a new
// keeperVersion.
const keeperVersion = 1

const (
	keeperName = "acpdrive-keeper" // its argv[0]
	keeperEnv  = "ACPDRIVE_KEEPER"
)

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
}

func newKeeperError(err error) *keeperError {
	errno, _ := errors.AsType[syscall.Errno](err)
	return &keeperError{Text: err.Error(), Errno: errno}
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
