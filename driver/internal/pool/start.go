package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/driver/internal/hooks"
	"github.com/acpdrive/acpdrive/teardown"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// failuresForAll is how many attempts must fail in a row before every waiter is
	// told, rather than one for each start.
	failuresForAll = 3
)

// A backoff is a pause that doubles with each failure.
type backoff struct {
	failures int
	until    time.Time
}

// fail notes a failure. after is the number of failures when the attempt began,
// so that attempts made side by side count as one.
func (b *backoff) fail(after int) {
	if after >= b.failures {
		b.until = time.Now().Add(min(firstBackoff<<min(b.failures, 16), maxBackoff))
		b.failures++
	}
}

// An attempt is a start that is under way.
type attempt struct {
	cancel context.CancelFunc
	after  int // failures
}

// launch reserves a slot and starts an agent in it.
func (p *Pool[M]) launch() {
	ctx, cancel := context.WithCancel(context.Background())
	start, m := &attempt{cancel, p.failing.failures}, &slot[M]{after: p.dying.failures}
	p.slots++
	p.starts = append(p.starts, start)
	p.running.Go(func() {
		var err error
		returned := false
		defer func() {
			if !returned { // a hook panicked, or called runtime.Goexit
				err = hooks.Recovered(recover())
			}
			cancel()
			p.started(start, m, err)
		}()
		m.agent, err = p.open(ctx)
		returned = true
	})
}

// abandonStart gives up the latest start, which keeps its slot until it ends.
func (p *Pool[M]) abandonStart() {
	last := len(p.starts) - 1
	p.starts[last].cancel()
	p.starts = slices.Delete(p.starts, last, last+1)
}

func (p *Pool[M]) started(start *attempt, m *slot[M], err error) {
	firstFailure := false // only the first failure in a row is logged
	p.change(func() {
		wanted := false
		if i := slices.Index(p.starts, start); i >= 0 {
			wanted, p.starts = true, slices.Delete(p.starts, i, i+1)
		}
		if errors.Is(err, teardown.ErrStillRunning) {
			p.noteLeft(err)
		}
		if err == nil {
			p.totals.Starts++
			p.totals.StartErr, p.failing = nil, backoff{}
			p.admit(m)
		} else if p.slots--; wanted {
			firstFailure = p.failing.failures == 0
			p.startFailed(start, err)
		}
	})
	if err == nil {
		p.awaitEnd(m)
	} else if !hooks.LogPanic(p.cfg.Logger, err) && firstFailure {
		p.cfg.Logger.Warn("the pool could not start an agent", "error", err)
	}
}

func (p *Pool[M]) startFailed(start *attempt, err error) {
	p.totals.FailedStarts++
	p.totals.StartErr = err
	p.failing.fail(start.after)
	if p.shortfall() > 0 {
		p.answerFirst(nil, err)
	}
	for p.failing.failures >= failuresForAll && p.waiters.Len() > p.checking {
		p.answerFirst(nil, err)
	}
}
