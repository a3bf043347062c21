package driver

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/teardown"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// hopeless is how many attempts must fail in a row before every waiter is
	// told, rather than one for each start.
	hopeless = 3
)

// A poolBackoff is a pause that doubles with each failure.
type poolBackoff struct {
	failures int
	until    time.Time
}

// fail notes the failure of an attempt that began after so many others, so
// that attempts made side by side count as one.
func (b *poolBackoff) fail(after int) {
	if after >= b.failures {
		b.until = time.Now().Add(min(firstBackoff<<min(b.failures, 16), maxBackoff))
		b.failures++
	}
}

// A poolStart is a start that is under way.
type poolStart struct {
	cancel context.CancelFunc
	after  int // failures
}

// launch reserves a slot and starts an agent in it.
func (p *Pool) launch() {
	ctx, cancel := context.WithCancel(context.Background())
	start, m := &poolStart{cancel, p.failing.failures}, &poolMember{after: p.dying.failures}
	p.slots++
	p.starts = append(p.starts, start)
	p.running.Go(func() {
		var err error
		defer func() {
			if m.agent == nil && err == nil { // a hook panicked, or called runtime.Goexit
				err = &panicError{recover(), debug.Stack()}
			}
			cancel()
			p.settle(start, m, err)
		}()
		m.agent, err = p.open(ctx, &p.cfg.Options)
	})
}

// abandonStart gives up the latest start, which keeps its slot until it ends.
func (p *Pool) abandonStart() {
	last := len(p.starts) - 1
	p.starts[last].cancel()
	p.starts = slices.Delete(p.starts, last, last+1)
}

func (p *Pool) settle(start *poolStart, m *poolMember, err error) {
	news := false // only the first failure in a row is logged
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
			p.totals.StartErr, p.failing = nil, poolBackoff{}
			p.admit(m)
		} else if p.slots--; wanted {
			news = p.failing.failures == 0
			p.startFailed(start, err)
		}
	})
	if err == nil {
		p.outlive(m)
	} else if panicked, ok := errors.AsType[*panicError](err); ok {
		p.cfg.Options.Logger.Error("a hook panicked", "panic", panicked.value, "stack", string(panicked.stack))
	} else if news {
		p.cfg.Options.Logger.Warn("the pool could not start an agent", "error", err)
	}
}

func (p *Pool) startFailed(start *poolStart, err error) {
	p.totals.FailedStarts++
	p.totals.StartErr = err
	p.failing.fail(start.after)
	if p.shortfall() > 0 {
		p.answerFirst(nil, err)
	}
	for p.failing.failures >= hopeless && p.waiters.Len() > p.checking {
		p.answerFirst(nil, err)
	}
}
