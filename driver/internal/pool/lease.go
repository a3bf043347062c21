package pool

import (
	"container/list"
	"context"
	"errors"
	"sync"
)

// Errors of Acquire.
var (
	ErrClosed = errors.New("pool is closed")
	ErrGaveUp = errors.New("the context ended")
)

// A Lease is the sole use of a member. It holds its slot until End.
type Lease[M Member] struct {
	pool *Pool[M]
	slot *slot[M]
	once sync.Once
}

type waiter[M Member] struct {
	place    *list.Element
	answered chan struct{}
	member   *slot[M] // or err; set under the pool's mu
	err      error

	// open, if set, starts a member for this waiter alone. Once that start is
	// under way, the waiter has left the line.
	open  func(context.Context) (M, error)
	start *attempt[M]
}

// Acquire waits its turn for a member. It fails with ErrClosed, ErrGaveUp, or the
// error of a start.
//
// A non-nil open starts the member, which no other caller can get. Either every
// caller of a pool gives one, or none does; if they do, Warm must be 0 and
// MaxUses 1.
func (p *Pool[M]) Acquire(ctx context.Context, open func(context.Context) (M, error)) (*Lease[M], error) {
	w := &waiter[M]{answered: make(chan struct{}), open: open}
	p.change(func() {
		switch {
		case ctx.Err() != nil:
			w.answer(nil, ErrGaveUp)
		case p.closed:
			w.answer(nil, ErrClosed)
		default:
			w.place = p.waiters.PushBack(w)
		}
	})
	select {
	case <-w.answered:
	case <-ctx.Done():
		p.change(func() { p.withdraw(w, ErrGaveUp) })
	}
	if w.err != nil {
		return nil, w.err
	}
	return &Lease[M]{pool: p, slot: w.member}, nil
}

func (w *waiter[M]) answer(m *slot[M], err error) {
	w.place, w.start, w.member, w.err = nil, nil, m, err
	close(w.answered)
}

// takeFirst takes the first waiter out of the line.
func (p *Pool[M]) takeFirst() *waiter[M] { return p.waiters.Remove(p.waiters.Front()).(*waiter[M]) }

func (p *Pool[M]) failFirst(err error) { p.takeFirst().answer(nil, err) }

// withdraw takes w out of the line. If it has just been answered, that stands.
func (p *Pool[M]) withdraw(w *waiter[M], cause error) {
	if w.start != nil {
		p.abandonStart(w.start, cause)
	}
	if w.place == nil {
		return
	}
	p.waiters.Remove(w.place)
	w.answer(nil, cause)
	if w.open == nil && len(p.starts) > 0 && p.shortfall()+p.cfg.Warm < 0 {
		p.abandonStart(p.starts[len(p.starts)-1], nil)
	}
}

// Member returns what was lent.
func (l *Lease[M]) Member() M { return l.slot.agent }

// End gives the member back, to be checked for reuse or else stopped. Only the
// first call counts.
func (l *Lease[M]) End(reuse bool) {
	l.once.Do(func() { l.pool.change(func() { l.pool.takeBack(l.slot, reuse) }) })
}
