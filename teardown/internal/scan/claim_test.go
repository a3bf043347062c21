package scan

import (
	"os"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// oneProcess is a kernel with a single process, which carries the marker "m".
// It is also the handle on it.
type oneProcess struct {
	proc.Kernel
	proc.Handle
	pid, session int
	gone         bool
	onOpen       func()
}

func (k *oneProcess) List() ([]proc.Entry, bool, error)  { return []proc.Entry{{PID: k.pid}}, true, nil }
func (k *oneProcess) Inspect(int) (proc.Info, error)     { return proc.Info{Session: k.session}, nil }
func (k *oneProcess) Markers(int) ([]proc.Marker, error) { return []proc.Marker{"m"}, nil }
func (k *oneProcess) Identity() proc.Identity            { return proc.Identity{PID: k.pid} }
func (k *oneProcess) Gone() bool                         { return k.gone }
func (k *oneProcess) Close()                             {}

func (k *oneProcess) Open(int) (proc.Handle, error) {
	if k.onOpen != nil {
		k.onOpen()
	}
	return k, nil
}

// liveChild is the leader of another tree.
type liveChild struct {
	proc.Child
	pid int
}

func (c liveChild) Identity() proc.Identity        { return proc.Identity{PID: c.pid} }
func (liveChild) Peek() (proc.Status, bool, error) { return proc.UnknownStatus, false, nil }

func TestMarkerAloneDoesNotClaimAProcess(t *testing.T) {
	const pid, sibling = 1 << 30, 1<<30 + 1
	lead := func(s *Scanner, pid int) { s.AddLeader(proc.NewGuard(liveChild{pid: pid})) }
	for name, stage := range map[string]func(*Scanner, *oneProcess){
		"control":                       nil,
		"it is the host":                func(_ *Scanner, k *oneProcess) { k.pid = os.Getpid() },
		"it is in a sibling's session":  func(s *Scanner, k *oneProcess) { k.session = sibling; lead(s, sibling) },
		"a sibling takes its PID":       func(s *Scanner, k *oneProcess) { k.onOpen = func() { lead(s, pid) } },
		"it exits before the last read": func(_ *Scanner, k *oneProcess) { k.gone = true },
	} {
		k := &oneProcess{pid: pid}
		s := New(k)
		if stage != nil {
			stage(s, k)
		}
		if found, err := s.Scan(Query{Marker: "m"}); err != nil || (len(found) == 1) != (stage == nil) {
			t.Errorf("%s: found %d, %v", name, len(found), err)
		}
	}
}

func TestProcessThatCannotBeIdentifiedIsNotCalledReplaced(t *testing.T) {
	if got, err := New(&oneProcess{pid: 2}).LookFor(proc.Identity{PID: 2, Start: 5}); err == nil {
		t.Errorf("LookFor = %v, want an error", got)
	}
}
