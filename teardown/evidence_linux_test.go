package teardown

import (
	"errors"
	"math"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
)

// blindContainer fails the given number of searches, and is then empty.
type blindContainer struct{ failures int }

func (c *blindContainer) Members(func(int) bool) ([]proc.Member, bool, error) {
	if c.failures--; c.failures >= 0 {
		return nil, false, syscall.EIO
	}
	return nil, true, nil
}

func TestContainerThatCannotBeSearched(t *testing.T) {
	for name, test := range map[string]struct {
		proof                    Evidence
		failures                 int
		stillRunning, unverified bool
	}{
		"a keeper knows that it has a child": {EvidenceKeeper, math.MaxInt, true, true},
		"a job knows nothing":                {EvidenceJob, math.MaxInt, false, true},
		"it becomes empty after all":         {EvidenceKeeper, 2 * searchTries, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := &tree{sys: native, opts: new(Options).withDefaults(), container: &blindContainer{test.failures}, proof: test.proof}
			report := tr.end(nil)
			err := report.err()
			if errors.Is(err, ErrStillRunning) != test.stillRunning || errors.Is(err, ErrUnverified) != test.unverified {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

// Any process can set a marker, which must not lead Reap to a file outside the folder.
func TestMarkerCannotSpellAPath(t *testing.T) {
	j := &judge{folder: "f", marked: map[proc.Marker][]int{"f.0a": {2}, "f.../../x": {3}}}
	equal(t, []string{"0a"}, j.trees())
}

func TestHostInAnotherNamespaceIsNotTakenForGone(t *testing.T) {
	j, d := newJudge(native, ""), receipt.Data{Host: proc.Identity{PID: 1<<22 + 1, Start: 1}}
	equal(t, true, j.hostIsGone(d))
	d.Namespace = "pid:[1]"
	equal(t, false, j.hostIsGone(d))
}

func TestOwnerThatCannotBeInspectedIsKnownByItsLock(t *testing.T) {
	dir := t.TempDir()
	s := startShell(t, linger, Options{StateDir: dir})
	s.ready(1)
	reapOne(t, inspector{onOpen: func(int) error { return syscall.EPERM }}.system(), dir, VerdictOwned, "holds the receipt")
}
