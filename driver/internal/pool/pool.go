// Package pool lends members to tasks, first come first served, within a fixed
// number of slots. It replaces members that die or fail a check.
package pool

import (
	"container/list"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/driver/internal/leftover"
)

// Config is as the driver's PoolConfig, checked and with its defaults filled in.
type Config struct {
	Size, Warm, MaxUses int
	MaxAge, MaxIdle     time.Duration
	Logger              *slog.Logger
}

// A Pool is safe for concurrent use. It must be shut down.
type Pool[M Member] struct {
	cfg      Config
	open     func(context.Context) (M, error)
	force    context.Context // ends when teardown is to skip its waits
	forceNow context.CancelFunc
	running  sync.WaitGroup // a goroutine for each start, member and check

	// Every change under mu ends in balance.
	mu      sync.Mutex
	closed  bool
	slots   int       // taken, from before a start until teardown and lease are both over
	waiters list.List // of *waiter[M], in order of arrival
	starts  []*attempt[M]
	members map[*slot[M]]struct{} // not yet torn down
	idle    []*slot[M]            // the latest last

	leased, checking int
	failing, dying   backoff // after starts that failed, and spares that died
	retry            *time.Timer
	totals           Stats
	left             leftover.Log
}

// New returns a pool whose members open starts. It begins to start the spares.
func New[M Member](cfg Config, open func(context.Context) (M, error)) *Pool[M] {
	p := &Pool[M]{cfg: cfg, open: open, members: map[*slot[M]]struct{}{}}
	p.force, p.forceNow = context.WithCancel(context.Background())
	p.change(func() {})
	return p
}

// Stats converts to the driver's PoolStats, which describes the fields.
type Stats struct {
	Size, Starting, Idle, Leased, Stopping, Waiting int
	Starts, FailedStarts, Leases                    int64
	StartErr                                        error
}

// change runs f under the lock, and then whatever has become possible.
func (p *Pool[M]) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.balance()
}

// balance finds each waiter an idle agent or a start, and tops up the spares.
// Starts and checks belong to nobody: whichever ends first serves the first
// waiter. The exception is the start for a waiter that brings its own open.
func (p *Pool[M]) balance() {
	if p.closed {
		return
	}
	for p.slots < p.cfg.Size && p.waiters.Len() > 0 && p.waiters.Front().Value.(*waiter[M]).open != nil {
		p.launch(p.takeFirst())
	}
	for len(p.idle) > 0 && p.waiters.Len() > p.checking {
		p.useIdle(p.idle[len(p.idle)-1])
	}
	for p.slots < p.cfg.Size && p.shortfall()+p.cfg.Warm > 0 {
		wait := time.Until(p.failing.until)
		if p.shortfall() <= 0 { // only a spare is wanted
			wait = max(wait, time.Until(p.dying.until))
		}
		if wait > 0 {
			p.balanceIn(wait)
			return
		}
		p.launch(nil)
	}
}

// shortfall is the number of waiters for whom no agent is there or on its way.
// It is negative when there are agents to spare.
func (p *Pool[M]) shortfall() int {
	return p.waiters.Len() - len(p.idle) - len(p.starts) - p.checking
}

func (p *Pool[M]) balanceIn(wait time.Duration) {
	if p.retry == nil {
		p.retry = time.AfterFunc(wait, func() { p.change(func() {}) })
	} else {
		p.retry.Reset(wait)
	}
}

// Stats returns what the pool is doing and has done.
func (p *Pool[M]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.totals
	s.Size, s.Waiting = p.cfg.Size, p.waiters.Len()
	if len(p.starts) > 0 && p.starts[0].owner != nil {
		s.Waiting += len(p.starts)
	}
	s.Starting, s.Idle, s.Leased = len(p.starts)+p.checking, len(p.idle), p.leased
	s.Stopping = p.slots - s.Starting - s.Idle - s.Leased
	return s
}

// Shutdown fails the waiters and ends every member. When ctx ends, the waits of
// teardown are skipped. The error joins the members' over the pool's whole life.
func (p *Pool[M]) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.forceNow)()
	p.change(func() {
		p.closed = true
		if p.retry != nil {
			p.retry.Stop()
		}
		for p.waiters.Len() > 0 {
			p.failFirst(ErrClosed)
		}
		for len(p.starts) > 0 {
			p.abandonStart(p.starts[len(p.starts)-1], ErrClosed)
		}
		for m := range p.members {
			p.dismiss(m)
		}
	})
	p.running.Wait()
	return p.left.Err()
}
