package hooks

import "time"

// A Waiter is a goroutine that is going to wait for a runner's hook.
//
// It may be the hook itself, or a goroutine that the hook is waiting for. Nothing
// tells these from any other goroutine. But in both cases a call of the hook was
// already running when the waiter came, so only the wait for that call needs a
// time limit. A call that has outlasted one such wait is not waited for again.
type Waiter struct {
	call Call
	came time.Time // zero if the call's time is up already
}

// Arrive notes that the calling goroutine begins to wait now.
func (q *Runner[T]) Arrive() (w Waiter) {
	w.call = q.Running()
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.call != 0 && w.call != q.overlapped {
		w.came = time.Now()
	}
	return w
}

// Limits say when Await stops waiting.
type Limits struct {
	// Grace is the time after which a call counts as stuck.
	Grace time.Duration
	// Now ends the wait when it is closed, and Soon one Grace later.
	Now, Soon <-chan struct{}
	// GiveUp is asked about a stuck call, whenever that call began.
	GiveUp func() bool
}

// An Outcome says why Await returned.
type Outcome int

// The outcomes.
const (
	CaughtUp    Outcome = iota
	Interrupted         // by Limits.Now
	GaveUp              // by Limits.Soon or Limits.GiveUp
	Overlapped          // the call that w found running has outlasted Limits.Grace
)

// Await waits for a channel from [Runner.CaughtUp].
func (q *Runner[T]) Await(w Waiter, caughtUp <-chan struct{}, l Limits) Outcome {
	if caughtUp == nil {
		return CaughtUp
	}
	select {
	case <-caughtUp:
		return CaughtUp
	default:
	}
	grace := max(l.Grace, time.Millisecond)
	var late, overlap <-chan time.Time
	if w.call != 0 {
		overlap = time.After(grace - time.Since(w.came))
	}
	tick := time.NewTicker(grace)
	defer tick.Stop()
	for call := q.Running(); ; {
		select {
		case <-caughtUp:
			return CaughtUp
		case <-l.Now:
			return Interrupted
		case <-l.Soon:
			l.Soon, late = nil, time.After(grace)
		case <-late:
			return GaveUp
		case <-overlap:
			if q.Running() == w.call {
				q.mu.Lock()
				q.overlapped = w.call
				q.mu.Unlock()
				return Overlapped
			}
		case <-tick.C:
			before := call
			if call = q.Running(); call == before && l.GiveUp() {
				return GaveUp
			}
		}
	}
}
