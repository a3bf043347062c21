package driver

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxPoolErrors bounds the errors of teardown that a pool keeps for Shutdown.
const maxPoolErrors = 16

var errPoolClosed = fmt.Errorf("pool is %w", ErrClosed)

// A Pool lends agents to tasks, first come first served, and never has more
// than [PoolConfig.Size] of them. It replaces agents that die or stop
// answering, and never runs a task a second time. Its methods are safe for
// concurrent use. It must be closed.
type Pool struct {
	cfg      PoolConfig
	open     func(context.Context, *Options) (*Agent, error)
	patience context.Context // ends when teardown is to stop waiting
	hurry    context.CancelFunc
	hooked   context.Context // ends when a hook waits for the shutdown
	hook     context.CancelFunc
	running  sync.WaitGroup // a goroutine for each start, agent and check

	// mu is taken before any Agent's. Every change under it ends in balance.
	mu      sync.Mutex
	closed  bool
	slots   int       // taken, from before a spawn until teardown and lease are both over
	waiters list.List // of *poolWaiter, in order of arrival
	starts  []*poolStart
	members map[*poolMember]struct{} // not yet torn down
	idle    []*poolMember            // the latest last

	leased, checking int
	failing, dying   poolBackoff // after starts that failed, and spares that died
	retry            *time.Timer
	totals           PoolStats
	left             []error
}

// NewPool returns a pool of agents that are started from cmd. It begins to
// start the warm spares, and does not wait for them. The error says what is
// wrong with cfg: a command that cannot start is reported by [Pool.Acquire].
func NewPool(cmd Command, cfg PoolConfig) (*Pool, error) {
	return newPool(cfg, func(ctx context.Context, opts *Options) (*Agent, error) { return Start(ctx, cmd, opts) })
}

// NewDialPool is [NewPool] for agents that are not local processes: each is
// reached as by [Connect], through a connection that dial makes. Calls of dial
// run concurrently. Its context bounds the dialling only.
func NewDialPool(dial func(context.Context) (Conn, error), cfg PoolConfig) (*Pool, error) {
	return newPool(cfg, func(ctx context.Context, opts *Options) (*Agent, error) {
		dialling := ctx
		if limit := opts.withDefaults().StartTimeout; limit > 0 {
			var cancel context.CancelFunc
			dialling, cancel = context.WithTimeoutCause(ctx, limit, &TimeoutError{Kind: TimeoutStart, After: limit})
			defer cancel()
		}
		conn, err := dial(dialling)
		if err != nil {
			return nil, fmt.Errorf("dial agent: %w", err)
		}
		return Connect(ctx, conn, opts)
	})
}

func newPool(cfg PoolConfig, open func(context.Context, *Options) (*Agent, error)) (*Pool, error) {
	cfg, err := cfg.prepare()
	if err != nil {
		return nil, fmt.Errorf("new pool: %w", err)
	}
	p := &Pool{cfg: cfg, open: open, members: map[*poolMember]struct{}{}}
	p.patience, p.hurry = context.WithCancel(context.Background())
	p.hooked, p.hook = context.WithCancel(context.Background())
	p.change(func() {})
	return p, nil
}

// change runs f under the lock, and then whatever has become possible.
func (p *Pool) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.balance()
}

// balance finds each waiter an idle agent or a start, and tops up the spares.
// Starts and checks belong to nobody: whichever ends first serves the first
// waiter.
func (p *Pool) balance() {
	if p.closed {
		return
	}
	for len(p.idle) > 0 && p.waiters.Len() > p.checking {
		p.wake(p.idle[len(p.idle)-1])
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
		p.launch()
	}
}

// shortfall is the number of waiters for whom no agent is there or on its way.
// It is negative when there are agents to spare.
func (p *Pool) shortfall() int {
	return p.waiters.Len() - len(p.idle) - len(p.starts) - p.checking
}

func (p *Pool) balanceIn(wait time.Duration) {
	if p.retry == nil {
		p.retry = time.AfterFunc(wait, func() { p.change(func() {}) })
	} else {
		p.retry.Reset(wait)
	}
}

// PoolStats describes a pool at one moment. Starting, Idle, Leased and Stopping
// are the slots in use, and add up to at most Size.
type PoolStats struct {
	Size int
	// Starting counts agents that are being started, or checked for reuse.
	Starting int
	Idle     int
	Leased   int
	// Stopping counts agents that are being torn down.
	Stopping int
	// Waiting counts callers that wait for an agent.
	Waiting int

	// Starts, FailedStarts and Leases count, over the pool's life, the agents
	// that shook hands, those that failed to, and the leases given.
	Starts, FailedStarts, Leases int64
	// StartErr is why the latest start failed, or nil if it succeeded.
	StartErr error
}

// Stats returns what the pool is doing and has done.
func (p *Pool) Stats() PoolStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.totals
	s.Size, s.Waiting = p.cfg.Size, p.waiters.Len()
	s.Starting, s.Idle, s.Leased = len(p.starts)+p.checking, len(p.idle), p.leased
	s.Stopping = p.slots - s.Starting - s.Idle - s.Leased
	return s
}

// Close is [Pool.Shutdown] with no deadline but those of the ladder.
func (p *Pool) Close() error { return p.Shutdown(context.Background()) }

// Shutdown ends every agent at once, leased or not, as [Agent.Shutdown] does:
// turns are cancelled, and they and the callers that wait get [ErrClosed]. To
// let tasks finish, wait for them first. When ctx ends, the agents that are
// left are killed; Shutdown returns only once that is done. It may be called
// more than once and concurrently, but not from dial or [Options.Meta], which
// it would wait for.
//
// The error joins those of [Agent.Close], over the pool's whole life.
func (p *Pool) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.hurry)()
	if inHook() {
		p.hook()
	}
	p.change(func() {
		p.closed = true
		if p.retry != nil {
			p.retry.Stop()
		}
		for p.waiters.Len() > 0 {
			p.answerFirst(nil, errPoolClosed)
		}
		for len(p.starts) > 0 {
			p.abandonStart()
		}
		for m := range p.members {
			p.dismiss(m, errPoolClosed)
		}
	})
	p.running.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.left...)
}
