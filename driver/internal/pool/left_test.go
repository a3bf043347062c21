package pool

import (
	"errors"
	"testing"

	"github.com/acpdrive/acpdrive/teardown"
)

func TestUnverifiedEndsDoNotHideASurvivor(t *testing.T) {
	var p Pool[Member]
	for range 2 * maxErrors {
		p.noteLeft(teardown.ErrUnverified)
	}
	p.noteLeft(teardown.ErrStillRunning)
	if err := errors.Join(p.left...); !errors.Is(err, teardown.ErrStillRunning) || !errors.Is(err, teardown.ErrUnverified) {
		t.Errorf("kept %v", err)
	}
}
