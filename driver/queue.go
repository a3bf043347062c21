package driver

// A queue is first in, first out, and knows its items' size on the wire.
type queue[T any] struct {
	items []sized[T]
	head  int
	bytes int
}

type sized[T any] struct {
	value T
	size  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

// fits lets any one item into an empty queue, so that the bound on a queue is
// not a second bound on a message.
func (q *queue[T]) fits(size, limit int) bool { return q.len() == 0 || q.bytes+size <= limit }

// urgent says that the consumer must be woken now: under a small limit, a run
// of updates could overflow the queue before it had a chance.
func (q *queue[T]) urgent(limit int) bool { return q.bytes > limit/256 }

func (q *queue[T]) push(value T, size int) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, sized[T]{value, size})
	q.bytes += size
}

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	q.items[q.head] = sized[T]{}
	q.bytes -= item.size
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return item.value
}
