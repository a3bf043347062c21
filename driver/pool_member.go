package driver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

const (
	// methodPing is an extension that no agent has. ACP has no ping, but it has
	// agents answer an unknown request with an error, which is proof of life.
	methodPing = "_acpdrive/ping"
	// staleSpare is how long a handshake vouches for an unused agent.
	staleSpare = 10 * time.Second
)

// A poolMember is an agent in a pool.
type poolMember struct {
	agent *Agent
	after int // spares that had died when it was started

	// The pool's mu guards the rest.
	state         memberState
	uses          int
	born, resting time.Time
	timer         *time.Timer // while idle
}

type memberState int

const (
	memberLoose memberState = iota // between two states, or on its way out
	memberIdle
	memberChecking
	memberLeased
)

func (p *Pool) admit(m *poolMember) {
	p.members[m] = struct{}{}
	m.born = time.Now()
	p.offer(m)
}

// offer gives an agent that has just answered to the first waiter, or lets it
// rest.
func (p *Pool) offer(m *poolMember) {
	switch {
	case p.closed:
		p.dismiss(m, errPoolClosed)
	case p.waiters.Len() > 0:
		p.lend(m)
	default:
		m.state, m.resting = memberIdle, time.Now()
		p.idle = append(p.idle, m)
		p.rest(m)
	}
}

func (p *Pool) lend(m *poolMember) {
	m.state = memberLeased
	m.uses++
	p.leased++
	p.totals.Leases++
	p.dying = poolBackoff{}
	p.answerFirst(m, nil)
}

// rest ends an idle agent whose time is up, or sets its timer for then.
func (p *Pool) rest(m *poolMember) {
	const never = time.Duration(1<<63 - 1)
	left := never
	if limit := p.cfg.MaxIdle; limit > 0 {
		if left = limit - time.Since(m.resting); left <= 0 && m.uses == 0 && len(p.idle) <= p.cfg.Warm {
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
		p.dismiss(m, errAgentClosed)
	} else if left != never {
		m.timer = time.AfterFunc(left, func() {
			p.change(func() {
				if m.state == memberIdle {
					p.rest(m)
				}
			})
		})
	}
}

// rouse takes m off the idle list, if it is there.
func (p *Pool) rouse(m *poolMember) {
	if m.state != memberIdle {
		return
	}
	i := len(p.idle) - 1
	for p.idle[i] != m {
		i--
	}
	m.state, p.idle = memberLoose, slices.Delete(p.idle, i, i+1)
	if m.timer != nil {
		m.timer.Stop()
	}
}

// wake puts an idle agent to work for the first waiter.
func (p *Pool) wake(m *poolMember) {
	switch p.rouse(m); {
	case !p.fit(m):
		p.dismiss(m, errAgentClosed)
	case m.uses > 0 || time.Since(m.born) >= staleSpare:
		p.check(m, nil)
	default:
		p.lend(m)
	}
}

// fit reports whether nothing known speaks against another task.
func (p *Pool) fit(m *poolMember) bool {
	return m.uses < p.cfg.MaxUses && (p.cfg.MaxAge == 0 || time.Since(m.born) < p.cfg.MaxAge) &&
		m.agent.Err() == nil
}

func (p *Pool) takeBack(m *poolMember, reuse bool) {
	m.state = memberLoose
	p.leased--
	if !reuse || !p.fit(m) {
		p.dismiss(m, errAgentClosed)
		p.vacate(m)
		return
	}
	m.agent.mu.Lock()
	sessions := m.agent.openSessions()
	m.agent.mu.Unlock()
	for _, s := range sessions {
		s.refuse(errSessionClosed)
	}
	p.check(m, sessions)
}

// check closes the sessions and offers the agent if it then answers.
func (p *Pool) check(m *poolMember, sessions []*Session) {
	m.state = memberChecking
	p.checking++
	p.running.Go(func() {
		err := m.vet(sessions)
		if err != nil && m.agent.Err() == nil {
			m.agent.log.Warn("the pool is replacing an agent that failed its check", "error", err)
		}
		p.change(func() {
			m.state = memberLoose
			p.checking--
			if err == nil && p.fit(m) {
				p.offer(m)
			} else {
				p.dismiss(m, errAgentClosed)
			}
			p.vacate(m)
		})
	})
}

func (m *poolMember) vet(sessions []*Session) error {
	a := m.agent
	for _, s := range sessions {
		if err := s.Close(a.patience); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(a.patience, a.opts.CancelGrace)
	defer cancel()
	err := a.callOnce(ctx, methodPing, &struct{}{}, nil)
	if _, answered := errors.AsType[*acp.Error](err); err != nil && !answered {
		return err
	}
	if a.rpc.Unanswered() > 0 {
		return errors.New("it has left a call unanswered, and may still be working on it")
	}
	return nil
}

// dismiss begins the agent's teardown, if nothing has.
func (p *Pool) dismiss(m *poolMember, cause error) {
	p.rouse(m)
	m.agent.fail(cause)
}

// outlive waits until the agent is gone, whoever ended it.
func (p *Pool) outlive(m *poolMember) {
	a := m.agent
	select {
	case <-a.Done():
	case <-p.patience.Done():
	}
	_, err := a.shutdown(p.patience, p.hooked.Done())
	died := false
	p.change(func() {
		p.rouse(m)
		if died = m.uses == 0 && !errors.Is(a.Err(), ErrClosed); died {
			p.dying.fail(m.after)
		}
		p.noteLeft(err)
		delete(p.members, m)
		p.vacate(m)
	})
	if died {
		a.log.Warn("a spare agent died", "error", a.Err())
	}
	if err != nil {
		a.log.Warn("an agent of the pool was not closed cleanly", "error", err)
	}
}

func (p *Pool) noteLeft(err error) {
	if err != nil && len(p.left) < maxPoolErrors {
		p.left = append(p.left, err)
	}
}

// vacate frees m's slot if it is torn down and nobody holds it. It is called
// when either becomes true.
func (p *Pool) vacate(m *poolMember) {
	if _, alive := p.members[m]; !alive && m.state == memberLoose {
		p.slots--
	}
}
