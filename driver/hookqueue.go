package driver

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"
	"weak"
)

// A hookQueue calls one of the caller's hooks with each item, in order, off
// the reader. A goroutine exists only while there are items.
type hookQueue[T any] struct {
	limit    int
	hook     func(T)
	panicked func(error)

	mu           sync.Mutex
	items        queue[T]
	spare        weak.Pointer[queue[T]] // grown by a burst; an idle queue does not keep it alive
	pushed, seen int64
	draining     bool
	marks        []mark
}

// A mark is reached when the hook has returned from its nth item.
type mark struct {
	n       int64
	reached chan struct{}
}

func (q *hookQueue[T]) init(limit int, hook func(T), panicked func(error)) {
	q.limit, q.hook, q.panicked = limit, hook, panicked
}

// push reports false if the queue is full.
func (q *hookQueue[T]) push(item T, size int) bool {
	defer q.start()
	return q.add(item, size)
}

// add is push for a caller that goes on to call start.
func (q *hookQueue[T]) add(item T, size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.items.fits(size, q.limit) {
		return false
	}
	if q.items.items == nil {
		if spare := q.spare.Value(); spare != nil {
			q.items = *spare
		}
	}
	q.items.push(item, size)
	if q.pushed++; q.items.urgent(q.limit) {
		q.startLocked()
	}
	return true
}

func (q *hookQueue[T]) start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.startLocked()
}

func (q *hookQueue[T]) startLocked() {
	if !q.draining && q.seen < q.pushed {
		q.draining = true
		go asHook(q.drain)
	}
}

// drain runs while pushed is ahead of seen.
func (q *hookQueue[T]) drain() {
	returned := false
	defer func() {
		if returned {
			return
		}
		q.panicked(&panicError{recover(), debug.Stack()}) // or runtime.Goexit
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.advance() {
			go asHook(q.drain)
		}
	}()
	q.mu.Lock()
	for more := true; more; more = q.advance() {
		item := q.items.pop()
		q.mu.Unlock()
		q.hook(item)
		q.mu.Lock()
	}
	q.mu.Unlock()
	returned = true
}

// advance counts one item as seen, and reports whether there is another.
func (q *hookQueue[T]) advance() bool {
	q.seen++
	for len(q.marks) > 0 && q.marks[0].n <= q.seen {
		close(q.marks[0].reached)
		q.marks = q.marks[1:]
	}
	if q.seen < q.pushed {
		return true
	}
	if q.draining = false; cap(q.items.items) > 32 {
		q.items, q.spare = queue[T]{}, weak.Make(new(q.items))
	}
	return false
}

// caughtUp returns a channel that is closed once the hook has seen everything
// pushed so far, or nil if it has.
func (q *hookQueue[T]) caughtUp() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.seen == q.pushed {
		return nil
	}
	q.marks = append(q.marks, mark{q.pushed, make(chan struct{})})
	return q.marks[len(q.marks)-1].reached
}

func (q *hookQueue[T]) closeWhenCaughtUp(c chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.seen == q.pushed {
		close(c)
	} else {
		q.marks = append(q.marks, mark{q.pushed, c})
	}
}

func (q *hookQueue[T]) flushWithin(ctx context.Context, grace time.Duration) {
	awaitHook(ctx, grace, q.caughtUp())
}

// awaitHook waits for a channel from caughtUp: while ctx lasts, and then for
// the grace. Inside a queued hook it does not wait, since that hook may be the
// one that is waited for.
func awaitHook(ctx context.Context, grace time.Duration, caughtUp <-chan struct{}) {
	if caughtUp == nil || inHook() {
		return
	}
	select {
	case <-caughtUp:
		return
	case <-ctx.Done():
	}
	select {
	case <-caughtUp:
	case <-time.After(grace):
	}
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// asHook puts a frame on the stack that inHook can find. Methods such as
// Turn.Wait and Agent.Close take no context that could carry the fact.
//
//go:noinline
func asHook(drain func()) { drain() }

func inHook() bool {
	entry := reflect.ValueOf(asHook).Pointer()
	var pcs [64]uintptr
	for skip := 0; ; skip += len(pcs) {
		n := runtime.Callers(skip, pcs[:])
		// asHook is at the bottom of its goroutine's stack.
		if slices.ContainsFunc(pcs[max(0, n-4):n], func(pc uintptr) bool { return runtime.FuncForPC(pc-1).Entry() == entry }) {
			return true
		}
		if n < len(pcs) {
			return false
		}
	}
}

type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("a hook panicked: %v", e.value) }

func (a *Agent) logPanic(err error) {
	if p, ok := errors.AsType[*panicError](err); ok {
		a.log.Error("a hook panicked", "panic", p.value, "stack", string(p.stack))
	}
}
