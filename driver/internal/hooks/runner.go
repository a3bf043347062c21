// Package hooks runs the caller's code away from the goroutine that reads from
// an agent, and survives its panics.
package hooks

import (
	"sync"
	"weak"

	"github.com/acpdrive/acpdrive/driver/internal/queue"
)

// A Runner calls one hook with each item, in order. A goroutine exists only while
// there are items.
type Runner[T any] struct {
	limit    int
	hook     func(T)
	panicked func(T, error)

	mu           sync.Mutex
	items        queue.Queue[T]
	spare        weak.Pointer[queue.Queue[T]] // grown by a burst; an idle queue does not keep it alive
	pushed, seen int64
	draining     bool
	marks        []mark
	overlapped   Call // the last that a Waiter gave up on
}

// A mark is reached when the hook has returned from its nth item.
type mark struct {
	n       int64
	reached chan struct{}
}

// Init sets the bound in bytes, the hook, and what to call if the hook panics.
func (q *Runner[T]) Init(limit int, hook func(T), panicked func(T, error)) {
	q.limit, q.hook, q.panicked = limit, hook, panicked
}

// Add queues an item, or reports false if the queue is full. An item of size 0
// always fits. The caller must call Start after one or more calls of Add.
func (q *Runner[T]) Add(item T, size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if size > 0 && !q.items.Fits(size, q.limit) {
		return false
	}
	if q.items.Cap() == 0 {
		if spare := q.spare.Value(); spare != nil {
			q.items = *spare
		}
	}
	q.items.Push(item, size)
	if q.pushed++; q.items.Urgent(q.limit) {
		q.startLocked()
	}
	return true
}

// Start has the hook called with the queued items.
func (q *Runner[T]) Start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.startLocked()
}

func (q *Runner[T]) startLocked() {
	if !q.draining && q.seen < q.pushed {
		q.draining = true
		go q.drain()
	}
}

// drain runs while pushed is ahead of seen.
func (q *Runner[T]) drain() {
	var item T
	returned := false
	defer func() {
		if returned {
			return
		}
		q.panicked(item, Recovered(recover())) // or runtime.Goexit
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.advance() {
			go q.drain()
		}
	}()
	q.mu.Lock()
	for more := true; more; more = q.advance() {
		item = q.items.Pop()
		q.mu.Unlock()
		q.hook(item)
		q.mu.Lock()
	}
	q.mu.Unlock()
	returned = true
}

// advance counts one item as seen, and reports whether there is another.
func (q *Runner[T]) advance() bool {
	q.seen++
	for len(q.marks) > 0 && q.marks[0].n <= q.seen {
		close(q.marks[0].reached)
		q.marks = q.marks[1:]
	}
	if q.seen < q.pushed {
		return true
	}
	if q.draining = false; q.items.Cap() > 32 {
		q.items, q.spare = queue.Queue[T]{}, weak.Make(new(q.items))
	}
	return false
}

// CaughtUp returns a channel that is closed once the hook has seen everything
// pushed so far, or nil if it has.
func (q *Runner[T]) CaughtUp() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.seen == q.pushed {
		return nil
	}
	q.marks = append(q.marks, mark{q.pushed, make(chan struct{})})
	return q.marks[len(q.marks)-1].reached
}

// CloseWhenCaughtUp closes c once the hook has seen everything added so far.
func (q *Runner[T]) CloseWhenCaughtUp(c chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.seen == q.pushed {
		close(c)
	} else {
		q.marks = append(q.marks, mark{q.pushed, c})
	}
}

// A Call identifies one call of a runner's hook. Zero is none.
type Call int64

// Running returns the call that has begun and not returned.
func (q *Runner[T]) Running() Call {
	q.mu.Lock()
	defer q.mu.Unlock()
	if begun := q.pushed - int64(q.items.Len()); begun > q.seen {
		return Call(begun)
	}
	return 0
}
