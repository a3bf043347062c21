package driver

import (
	"container/list"
	"context"
	"fmt"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
)

// A Lease is the sole use of one of a pool's agents. It holds its slot until
// Release or Discard, even if the agent dies. Only the first call of either
// counts, so Release can be deferred.
type Lease struct {
	pool   *Pool
	member *poolMember
	once   sync.Once
}

type poolWaiter struct {
	place    *list.Element
	answered chan struct{}
	member   *poolMember // or err; set under the pool's mu
	err      error
}

// Acquire waits its turn for an agent. It fails when ctx ends, with [ErrClosed]
// when the pool is closed, and with the error of [Start] when the agent that
// it waited for could not be started.
//
// After a failed start the pool pauses before the next, from 0.1 s up to 10 s.
// Once three attempts in a row have failed, each failure goes to every caller
// that waits.
func (p *Pool) Acquire(ctx context.Context) (*Lease, error) {
	w := &poolWaiter{answered: make(chan struct{})}
	p.change(func() {
		switch {
		case ctx.Err() != nil:
			w.answer(nil, contextError(ctx))
		case p.closed:
			w.answer(nil, errPoolClosed)
		default:
			w.place = p.waiters.PushBack(w)
		}
	})
	select {
	case <-w.answered:
	case <-ctx.Done():
		p.change(func() { p.withdraw(w, contextError(ctx)) })
	}
	if w.err != nil {
		return nil, fmt.Errorf("acquire agent: %w", w.err)
	}
	return &Lease{pool: p, member: w.member}, nil
}

func (w *poolWaiter) answer(m *poolMember, err error) {
	w.place, w.member, w.err = nil, m, err
	close(w.answered)
}

func (p *Pool) answerFirst(m *poolMember, err error) {
	p.waiters.Remove(p.waiters.Front()).(*poolWaiter).answer(m, err)
}

// withdraw takes w out of the line. If it has just been answered, that stands.
func (p *Pool) withdraw(w *poolWaiter, cause error) {
	if w.place == nil {
		return
	}
	p.waiters.Remove(w.place)
	w.answer(nil, cause)
	if len(p.starts) > 0 && p.shortfall()+p.cfg.Warm < 0 {
		p.abandonStart()
	}
}

// Agent returns the agent, which must not be used once the lease is over.
// Closing it is allowed, and is the way to wait until it is gone.
func (l *Lease) Agent() *Agent { return l.member.agent }

// Release ends the lease, cancels its turns and closes its sessions, without
// waiting. The agent is then ended, unless [PoolConfig.MaxUses] allows another
// task and it has answered every call, cancelled or not, and a last check.
func (l *Lease) Release() { l.end(true) }

// Discard is Release for an agent that must serve no other task.
func (l *Lease) Discard() { l.end(false) }

func (l *Lease) end(reuse bool) {
	l.once.Do(func() { l.pool.change(func() { l.pool.takeBack(l.member, reuse) }) })
}

// Do acquires an agent, calls task with it once, and returns task's error. The
// agent is released if that is nil, and discarded after an error or a panic.
func (p *Pool) Do(ctx context.Context, task func(context.Context, *Agent) error) error {
	lease, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer lease.Discard()
	if err := task(ctx, lease.Agent()); err != nil {
		return err
	}
	lease.Release()
	return nil
}

// Run runs one turn in a new session on one of the pool's agents, as [Pool.Do],
// [Agent.NewSession] and [Session.Run] do. The config's timeouts bound the
// turn; only ctx bounds the wait for an agent and for the session.
func (p *Pool) Run(ctx context.Context, cfg SessionConfig, prompt ...acp.ContentBlock) (result Result, err error) {
	err = p.Do(ctx, func(ctx context.Context, a *Agent) error {
		s, err := a.NewSession(ctx, cfg)
		if err == nil {
			result, err = s.Run(ctx, prompt...)
		}
		return err
	})
	return result, err
}
