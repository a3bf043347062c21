package pool

import (
	"context"
	"log/slog"
	"slices"
	"time"
)

// staleSpare is how long after its start an unused member is lent unchecked.
const staleSpare = 10 * time.Second

// A Member is an agent, as a pool sees it. Err, Recall and Stop are called under
// the pool's lock, and must not wait.
type Member interface {
	// Err is nil while the member can be used.
	Err() error
	// Recall stops the work that a lease has left.
	Recall()
	// Check cleans up after a lease, and returns nil if the member can serve again.
	Check(context.Context) error
	// Stop begins the teardown, if nothing has.
	Stop(poolClosed bool)
	// Wait waits until the member is gone, whoever ended it. When ctx ends, it
	// kills the member. died says that it failed before anyone closed it.
	Wait(ctx context.Context) (died bool, err error)
	Logger() *slog.Logger
}

// A slot is a member and its state.
type slot[M Member] struct {
	agent M
	after int // spares that had died when it was started

	// The pool's mu guards the rest.
	state           memberState
	uses            int
	born, idleSince time.Time
	timer           *time.Timer // while idle
}

type memberState int

const (
	memberUnlisted memberState = iota // between two states, or on its way out
	memberIdle
	memberChecking
	memberLeased
)

// admit takes in a member that start has made. wanted is false if the start was
// abandoned.
func (p *Pool[M]) admit(m *slot[M], start *attempt[M], wanted bool) {
	p.members[m] = struct{}{}
	m.born = time.Now()
	switch {
	case start.owner == nil:
		p.offer(m)
	case wanted:
		p.lend(m, start.owner)
	default:
		p.dismiss(m)
	}
}

// offer gives an agent that has just answered to the first waiter, or makes
// it idle.
func (p *Pool[M]) offer(m *slot[M]) {
	switch {
	case p.closed:
		p.dismiss(m)
	case p.waiters.Len() > 0:
		p.lend(m, p.takeFirst())
	default:
		m.state, m.idleSince = memberIdle, time.Now()
		p.idle = append(p.idle, m)
		p.expireIdle(m)
	}
}

func (p *Pool[M]) lend(m *slot[M], to *waiter[M]) {
	m.state = memberLeased
	m.uses++
	p.leased++
	p.totals.Leases++
	p.dying = backoff{}
	to.answer(m, nil)
}

// expireIdle ends an idle agent whose time is up, or sets its timer for then.
func (p *Pool[M]) expireIdle(m *slot[M]) {
	const never = time.Duration(1<<63 - 1)
	left := never
	if limit := p.cfg.MaxIdle; limit > 0 {
		if left = limit - time.Since(m.idleSince); left <= 0 && m.uses == 0 && len(p.idle) <= p.cfg.Warm {
			left = limit
		}
	}
	if limit := p.cfg.MaxAge; limit > 0 {
		left = min(left, limit-time.Since(m.born))
	}
	if m.timer != nil {
		m.timer.Stop()
	}
	if left <= 0 {
		p.dismiss(m)
	} else if left != never {
		m.timer = time.AfterFunc(left, func() {
			p.change(func() {
				if m.state == memberIdle {
					p.expireIdle(m)
				}
			})
		})
	}
}

// removeIdle takes m off the idle list, if it is there.
func (p *Pool[M]) removeIdle(m *slot[M]) {
	if m.state != memberIdle {
		return
	}
	i := len(p.idle) - 1
	for p.idle[i] != m {
		i--
	}
	m.state, p.idle = memberUnlisted, slices.Delete(p.idle, i, i+1)
	if m.timer != nil {
		m.timer.Stop()
	}
}

// useIdle puts an idle agent to work for the first waiter.
func (p *Pool[M]) useIdle(m *slot[M]) {
	switch p.removeIdle(m); {
	case !p.reusable(m):
		p.dismiss(m)
	case m.uses > 0 || time.Since(m.born) >= staleSpare:
		p.check(m)
	default:
		p.lend(m, p.takeFirst())
	}
}

// reusable reports whether m is alive and within its limits of use and age.
func (p *Pool[M]) reusable(m *slot[M]) bool {
	return m.uses < p.cfg.MaxUses && (p.cfg.MaxAge == 0 || time.Since(m.born) < p.cfg.MaxAge) &&
		m.agent.Err() == nil
}

func (p *Pool[M]) takeBack(m *slot[M], reuse bool) {
	m.state = memberUnlisted
	p.leased--
	if !reuse || !p.reusable(m) {
		p.dismiss(m)
		p.freeSlot(m)
		return
	}
	m.agent.Recall()
	p.check(m)
}

// check offers m if it passes its check, and otherwise dismisses it.
func (p *Pool[M]) check(m *slot[M]) {
	m.state = memberChecking
	p.checking++
	p.running.Go(func() {
		err := m.agent.Check(p.force)
		if err != nil && m.agent.Err() == nil {
			m.agent.Logger().Warn("the pool is replacing an agent that failed its check", "error", err)
		}
		p.change(func() {
			m.state = memberUnlisted
			p.checking--
			if err == nil && p.reusable(m) {
				p.offer(m)
			} else {
				p.dismiss(m)
			}
			p.freeSlot(m)
		})
	})
}

// dismiss begins the agent's teardown, if nothing has.
func (p *Pool[M]) dismiss(m *slot[M]) {
	p.removeIdle(m)
	m.agent.Stop(p.closed)
}

// awaitEnd frees m's slot once m is gone.
func (p *Pool[M]) awaitEnd(m *slot[M]) {
	died, err := m.agent.Wait(p.force)
	p.change(func() {
		p.removeIdle(m)
		if died = died && m.uses == 0; died {
			p.dying.fail(m.after)
		}
		p.left.AddError(err)
		delete(p.members, m)
		p.freeSlot(m)
	})
	if died {
		m.agent.Logger().Warn("a spare agent died", "error", m.agent.Err())
	}
	if err != nil {
		m.agent.Logger().Warn("an agent of the pool was not closed cleanly", "error", err)
	}
}

// freeSlot frees m's slot if it is torn down and nobody holds it. It is called
// when either becomes true.
func (p *Pool[M]) freeSlot(m *slot[M]) {
	if _, alive := p.members[m]; !alive && m.state == memberUnlisted {
		p.slots--
	}
}
