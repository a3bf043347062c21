// Package queue has a first-in, first-out queue that is bounded in bytes.
package queue

// A Queue knows the size of its items on the wire. The zero value is empty. It
// is not safe for concurrent use.
type Queue[T any] struct {
	items []sized[T]
	head  int
	bytes int
}

type sized[T any] struct {
	value T
	size  int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// Fits reports whether an item stays within limit. Any item fits an empty queue,
// so that the bound on a queue is not a second bound on a message.
func (q *Queue[T]) Fits(size, limit int) bool { return q.Len() == 0 || q.bytes+size <= limit }

// Urgent reports whether the consumer must be woken now: under a small limit, a
// run of updates could overflow the queue before the consumer had a chance.
func (q *Queue[T]) Urgent(limit int) bool { return q.bytes > limit/256 }

// Push appends an item, whether or not it fits.
func (q *Queue[T]) Push(value T, size int) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, sized[T]{value, size})
	q.bytes += size
}

// Pop removes the first item, which must exist.
func (q *Queue[T]) Pop() T {
	item := q.items[q.head]
	q.items[q.head] = sized[T]{}
	q.bytes -= item.size
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return item.value
}

// Bytes returns the size of the items together.
func (q *Queue[T]) Bytes() int { return q.bytes }

// Cap returns the number of items that the queue has memory for.
func (q *Queue[T]) Cap() int { return cap(q.items) }
