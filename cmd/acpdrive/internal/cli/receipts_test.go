package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/teardown"
)

func TestReapSaysEndedOnlyOfWhatItSaw(t *testing.T) {
	for cause, want := range map[string]bool{"": true, "hidepid": false} {
		row := findingRow(teardown.Finding{Verdict: teardown.VerdictStale, Removed: true, Report: &teardown.Report{Unverified: cause}})
		if got := strings.Contains(strings.Join(row, " "), "ended"); got != want {
			t.Errorf("unverified %q: %q", cause, row)
		}
	}
}

func TestOnlyAnUnverifiedEndIsNoFailure(t *testing.T) {
	unverified := fmt.Errorf("stop: %w", teardown.ErrUnverified)
	for left, fails := range map[error]bool{
		errors.Join(unverified, unverified):                                    false,
		errors.Join(unverified, errors.New("write the transcript")):            true,
		fmt.Errorf("a: %w", errors.Join(unverified, teardown.ErrStillRunning)): true,
	} {
		if err := (ending{left: left}).explain(nil); (err != nil) != fails {
			t.Errorf("%q gives %v", left, err)
		}
	}
}
