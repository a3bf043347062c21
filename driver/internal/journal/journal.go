// Package journal keeps the latest items of a numbered sequence for any number
// of readers. The writer never waits for a reader, and knows nothing of them.
package journal

import (
	"context"
	"io"
	"sort"
	"sync"
)

const (
	// Items are dropped a block at a time. A block is full when it has
	// blockItems items, or a share of the limit.
	blockItems = 256
	blockShare = 16
)

// A Journal numbers its items from 1. It is safe for concurrent use.
type Journal[T any] struct {
	limit int

	mu      sync.Mutex
	blocks  []block[T]
	bytes   int
	last    int64
	closed  bool
	changed chan struct{} // nil unless a reader waits
}

// A block is only appended to, so readers use its items without the lock.
type block[T any] struct {
	first int64
	items []T
	bytes int
}

// New returns a journal that keeps at most limit bytes, or else only its last item.
func New[T any](limit int) *Journal[T] { return &Journal[T]{limit: limit} }

// Append adds an item and returns its number. A closed journal returns 0.
func (j *Journal[T]) Append(item T, size int) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.append(item, size)
}

// Close adds the last item.
func (j *Journal[T]) Close(item T, size int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.append(item, size)
	j.closed = true
}

func (j *Journal[T]) append(item T, size int) int64 {
	if j.closed {
		return 0
	}
	j.last++
	if n := len(j.blocks); n == 0 {
		j.blocks = append(j.blocks, block[T]{first: j.last})
	} else if b := j.blocks[n-1]; len(b.items) == blockItems || b.bytes+size > j.limit/blockShare {
		j.blocks = append(j.blocks, block[T]{first: j.last, items: make([]T, 0, len(b.items))})
	}
	b := &j.blocks[len(j.blocks)-1]
	b.items, b.bytes, j.bytes = append(b.items, item), b.bytes+size, j.bytes+size
	for j.bytes > j.limit && len(j.blocks) > 1 {
		j.bytes -= j.blocks[0].bytes
		j.blocks[0], j.blocks = block[T]{}, j.blocks[1:]
	}
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
	return j.last
}

// Last returns the number of the latest item, or 0.
func (j *Journal[T]) Last() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

// Read waits for items whose numbers are above after, and returns some of them
// with the number of the first. If that is not after+1, those between were dropped.
// The caller must not change the items. The error is io.EOF after the last item
// of a closed journal, and otherwise ctx's.
func (j *Journal[T]) Read(ctx context.Context, after int64) (items []T, first int64, err error) {
	for {
		items, first, changed := j.poll(after)
		switch {
		case items != nil:
			return items, first, nil
		case changed == nil:
			return nil, 0, io.EOF
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
}

func (j *Journal[T]) poll(after int64) (items []T, first int64, changed <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if after < j.last {
		first = max(after+1, j.blocks[0].first)
		b := j.blocks[sort.Search(len(j.blocks), func(i int) bool { return j.blocks[i].first > first })-1]
		return b.items[first-b.first:], first, nil
	}
	if j.changed == nil && !j.closed {
		j.changed = make(chan struct{})
	}
	return nil, 0, j.changed
}
