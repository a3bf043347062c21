package host

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// A WriteQueue makes the writes to one file land in the order of their
// requests. Writes to other files do not wait. The zero value is empty.
type WriteQueue struct {
	mu     sync.Mutex
	places []*Place // oldest first
}

// A Place is one write's position in a [WriteQueue].
type Place struct {
	queue   *WriteQueue
	file    string        // set before located is closed
	located chan struct{} // stays open if the path leads to no file
	left    chan struct{}
}

// Join returns the last place. It does not block, so the reader can call it. The
// caller must call Leave.
func (q *WriteQueue) Join() *Place {
	p := &Place{queue: q, located: make(chan struct{}), left: make(chan struct{})}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.places = append(q.places, p)
	return p
}

// Leave lets later writes go ahead. It may be called again.
func (p *Place) Leave() {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.places, p); i >= 0 {
		q.places = slices.Delete(q.places, i, i+1)
		close(p.left)
	}
}

func (p *Place) setFile(file string) {
	p.file = file
	close(p.located)
}

// wait returns once every earlier write to the same file has left.
func (p *Place) wait(ctx context.Context) error {
	q := p.queue
	q.mu.Lock()
	i := slices.Index(q.places, p)
	earlier := slices.Clone(q.places[:max(i, 0)])
	q.mu.Unlock()
	if i < 0 {
		return context.Canceled // it has left the queue
	}
	for _, other := range earlier {
		select {
		case <-other.located:
		case <-other.left:
			continue
		case <-ctx.Done():
			return ctx.Err()
		}
		if strings.EqualFold(other.file, p.file) { // some file systems ignore case
			select {
			case <-other.left:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
