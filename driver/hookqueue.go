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
	panicked func(T, error)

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

func (q *hookQueue[T]) init(limit int, hook func(T), panicked func(T, error)) {
	q.limit, q.hook, q.panicked = limit, hook, panicked
}

// add reports false if the queue is full, which for an item of size 0 it never
// is. The caller goes on to call start.
func (q *hookQueue[T]) add(item T, size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if size > 0 && !q.items.fits(size, q.limit) {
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
	var item T
	returned := false
	defer func() {
		if returned {
			return
		}
		q.panicked(item, &panicError{recover(), debug.Stack()}) // or runtime.Goexit
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.advance() {
			go asHook(q.drain)
		}
	}()
	q.mu.Lock()
	for more := true; more; more = q.advance() {
		item = q.items.pop()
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

// await waits for a channel from caughtUp. It gives up a grace after ctx ends,
// or after a grace in which the hook saw nothing if impatient then says so.
// Inside a queued hook it does not wait, since that hook may be this one.
func (q *hookQueue[T]) await(ctx context.Context, grace time.Duration, caughtUp <-chan struct{}, impatient func() bool) {
	if caughtUp == nil || inHook() {
		return
	}
	for ctxDone, seen := ctx.Done(), q.progress(); ; {
		last := ctx.Err() != nil
		if last {
			ctxDone = nil
		}
		select {
		case <-caughtUp:
			return
		case <-ctxDone:
		case <-time.After(max(grace, time.Millisecond)):
			before := seen
			if seen = q.progress(); last || seen == before && impatient() {
				return
			}
		}
	}
}

func (q *hookQueue[T]) progress() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.seen
}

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
