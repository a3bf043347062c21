package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// reapAndWait reaps. If opts asks for a wait, it then watches the owned trees'
// receipts, and reaps again whenever an owner has died and left one behind.
func (j *judge) reapAndWait(ctx context.Context, opts *ReapOptions) ([]Finding, error) {
	opts = cmp.Or(opts, &ReapOptions{})
	j.label = opts.Label
	judged, err := j.reap(ctx, opts)
	if err != nil {
		return nil, err
	}
	var awaited []string
	for _, d := range judged {
		if d.Verdict == VerdictOwned && (opts.WaitOwned || opts.Wait && d.Ending) {
			awaited = append(awaited, d.tree)
		}
	}
	for pause := time.Millisecond; len(awaited) > 0; pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-ctx.Done():
			return findingsOf(judged), fmt.Errorf("wait for %d trees to end: %w", len(awaited), context.Cause(ctx))
		case <-time.After(pause):
		}
		abandoned := false
		awaited = slices.DeleteFunc(awaited, func(tree string) bool {
			d, found := j.judgeReceipt(tree)
			if !found {
				judged = slices.DeleteFunc(judged, func(d judgedReceipt) bool { return d.tree == tree })
			}
			abandoned = abandoned || found && d.Verdict != VerdictOwned
			return !found || d.Verdict != VerdictOwned
		})
		if abandoned {
			again, err := j.reap(ctx, opts)
			if err != nil {
				return findingsOf(judged), err
			}
			judged = append(slices.DeleteFunc(judged, func(d judgedReceipt) bool { return !d.Removed }), again...)
		}
	}
	return findingsOf(judged), nil
}
