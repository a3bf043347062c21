package pool

import (
	"context"
	"errors"
	"fmt"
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
type attempt[M Member] struct {
	cancel context.CancelFunc
	after  int        // failures
	owner  *waiter[M] // nil if any waiter may have the member
}

// launch reserves a slot and starts an agent in it, for owner unless that is nil.
func (p *Pool[M]) launch(owner *waiter[M]) {
	ctx, cancel := context.WithCancel(context.Background())
	start, m := &attempt[M]{cancel, p.failing.failures, owner}, &slot[M]{after: p.dying.failures}
	open := p.open
	if owner != nil {
		open, owner.place, owner.start = owner.open, nil, start
	}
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
		m.agent, err = open(ctx)
		returned = true
	})
}

// abandonStart gives up a start, which keeps its slot until it ends. Its owner, if
// it has one, is told the cause.
func (p *Pool[M]) abandonStart(start *attempt[M], cause error) {
	start.cancel()
	p.starts = slices.DeleteFunc(p.starts, func(other *attempt[M]) bool { return other == start })
	if start.owner != nil {
		start.owner.answer(nil, cause)
	}
}

func (p *Pool[M]) started(start *attempt[M], m *slot[M], err error) {
	firstFailure := false // only the first failure in a row is logged
	p.change(func() {
		wanted := false
		if i := slices.Index(p.starts, start); i >= 0 {
			wanted, p.starts = true, slices.Delete(p.starts, i, i+1)
		}
		if errors.Is(err, teardown.ErrStillRunning) {
			p.left.AddError(err)
		} else if errors.Is(err, teardown.ErrUnverified) {
			p.left.AddError(fmt.Errorf("%w, after a failed start (%s)", teardown.ErrUnverified, err.Error()))
		}
		if err == nil {
			p.totals.Starts++
			p.totals.StartErr, p.failing = nil, backoff{}
			p.admit(m, start, wanted)
		} else if p.slots--; wanted {
			firstFailure = p.failing.failures == 0 && start.owner == nil
			p.startFailed(start, err)
		}
	})
	if err == nil {
		p.awaitEnd(m)
	} else if !hooks.LogPanic(p.cfg.Logger, err) && firstFailure {
		p.cfg.Logger.Warn("the pool could not start an agent", "error", err)
	}
}

func (p *Pool[M]) startFailed(start *attempt[M], err error) {
	p.totals.FailedStarts++
	p.totals.StartErr = err
	if start.owner != nil { // the fault may be this caller's alone
		start.owner.answer(nil, err)
		return
	}
	p.failing.fail(start.after)
	if p.shortfall() > 0 {
		p.failFirst(err)
	}
	for p.failing.failures >= failuresForAll && p.waiters.Len() > p.checking {
		p.failFirst(err)
	}
}
