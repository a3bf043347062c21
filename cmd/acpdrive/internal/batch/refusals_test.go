package batch

import (
	"encoding/json"
	"strings"
	"testing"
)

// The sample stands for the files that users keep. Never edit it: add another.
func TestResultsWithRefusalsStillOpen(t *testing.T) {
	sample := strings.ReplaceAll(read(t, "testdata/results-v1-refusals.jsonl"), "\r\n", "\n")
	tasks, results := files(t, tasksOf("edit", "slow"), sample)
	b := open(t, tasks, results)
	if pending(b) != "slow" || b.SkippedRefused != 1 || len(b.Warnings) != 1 || !strings.Contains(b.Warnings[0], `has changed since: ["edit"]`) {
		t.Errorf("pending %q, %d refused, warnings %q", pending(b), b.SkippedRefused, b.Warnings)
	}
	for line := range strings.Lines(sample) {
		var r Result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		if again, err := json.Marshal(r); string(again)+"\n" != line {
			t.Errorf("this is now written as %s, %v:\n%s", again, err, line)
		}
	}
}
