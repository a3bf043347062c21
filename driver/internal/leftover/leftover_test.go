package leftover

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/teardown"
)

func TestEvidenceIsTheWeakestOfAll(t *testing.T) {
	const none, scan, keeper = teardown.EvidenceNone, teardown.EvidenceScan, teardown.EvidenceKeeper
	for _, c := range []struct {
		own    teardown.Evidence
		others []teardown.Evidence
		want   teardown.Evidence
	}{
		{keeper, nil, keeper},
		{keeper, []teardown.Evidence{keeper, scan, keeper}, scan},
		{scan, []teardown.Evidence{keeper}, scan},
		{scan, []teardown.Evidence{none, scan}, none},
	} {
		var log Log
		for _, e := range c.others {
			log.Add(teardown.Report{Evidence: e}, nil)
		}
		if diff := cmp.Diff(teardown.Report{Evidence: c.want}, log.Weaken(teardown.Report{Evidence: c.own})); diff != "" || log.Err() != nil {
			t.Errorf("%v: error %v (-want +got):\n%s", c, log.Err(), diff)
		}
	}
}

func TestManyDoubtsDoNotCrowdOutASurvivor(t *testing.T) {
	var log Log
	for range 100 {
		log.Add(teardown.Report{Evidence: teardown.EvidenceNone, Unverified: "no /proc", Degraded: []string{"no pidfd"}}, teardown.ErrUnverified)
	}
	log.AddError(io.ErrShortWrite)
	log.AddError(teardown.ErrUnverified)
	survivors := []teardown.Survivor{{PID: 7}}
	log.Add(teardown.Report{Evidence: teardown.EvidenceNone, Remaining: survivors}, teardown.ErrStillRunning)
	if err := log.Err(); !errors.Is(err, teardown.ErrStillRunning) || !errors.Is(err, teardown.ErrUnverified) || !strings.Contains(err.Error(), "85 more") || !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("error = %v", err)
	}
	want := teardown.Report{PID: 1, Evidence: teardown.EvidenceNone, Remaining: survivors, Unverified: "no /proc", Degraded: []string{"no pidfd"}}
	if diff := cmp.Diff(want, log.Weaken(teardown.Report{PID: 1, Evidence: teardown.EvidenceKeeper})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
