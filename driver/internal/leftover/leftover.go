// Package leftover sums up what many teardowns left behind, in bounded memory.
package leftover

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/acpdrive/acpdrive/teardown"
)

// maxErrors is how many errors are kept, beside the first of each kind.
const maxErrors = 16

// A Log holds the outcomes of teardowns. The zero value is empty, and safe for
// concurrent use. Err and Weaken also work on nil.
type Log struct {
	mu      sync.Mutex
	errs    []error
	omitted int
	latest  error           // of those omitted
	sum     teardown.Report // only the fields that Weaken reads
}

// AddError keeps an error, or counts it if there are many like it. Nil is ignored.
func (l *Log) AddError(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addError(err)
}

func (l *Log) addError(err error) (kept bool) {
	if err == nil {
		return false
	}
	alike := func(other error) bool { return kindOf(other) == kindOf(err) }
	if kept = len(l.errs) < maxErrors || !slices.ContainsFunc(l.errs, alike); kept {
		l.errs = append(l.errs, err)
	} else {
		l.omitted, l.latest = l.omitted+1, err
	}
	return kept
}

type kind struct{ stillRunning, unverified bool }

func kindOf(err error) kind {
	return kind{errors.Is(err, teardown.ErrStillRunning), errors.Is(err, teardown.ErrUnverified)}
}

// Add notes the outcome of one teardown.
func (l *Log) Add(report teardown.Report, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.addError(err) {
		report.Remaining, report.Unverified = nil, ""
	}
	if l.sum.Evidence == "" {
		l.sum.Evidence = report.Evidence
	}
	l.sum = weaken(l.sum, report)
}

// Err joins the errors.
func (l *Log) Err() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.omitted > 0 {
		return errors.Join(append(slices.Clone(l.errs), fmt.Errorf("and %d more, the last: %w", l.omitted, l.latest))...)
	}
	return errors.Join(l.errs...)
}

// Weaken returns a report that claims no more than the added reports allow.
func (l *Log) Weaken(report teardown.Report) teardown.Report {
	if l == nil {
		return report
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sum.Evidence == "" {
		return report
	}
	return weaken(report, l.sum)
}

func weaken(r, other teardown.Report) teardown.Report {
	if strength(other.Evidence) < strength(r.Evidence) {
		r.Evidence = other.Evidence
	}
	r.Remaining = append(slices.Clip(r.Remaining), other.Remaining...)
	if !strings.Contains(r.Unverified, other.Unverified) {
		r.Unverified = strings.TrimPrefix(r.Unverified+"; "+other.Unverified, "; ")
	}
	for _, lost := range other.Degraded {
		if !slices.Contains(r.Degraded, lost) {
			r.Degraded = append(slices.Clip(r.Degraded), lost)
		}
	}
	return r
}

func strength(e teardown.Evidence) int {
	switch e {
	case teardown.EvidenceNone:
		return 0
	case teardown.EvidenceScan:
		return 1
	}
	return 2 // the other kinds are proof
}
