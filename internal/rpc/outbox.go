package rpc

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxCharged bounds the bytes of queued frames that nobody waits on.
	maxCharged = 64 << 20
	// readAfterFailedWrite is how long the reader gets to find a better cause,
	// and to deliver what the peer wrote before it went.
	readAfterFailedWrite = time.Second
)

// A queued frame is charged against maxCharged, unless its sender holds some
// bounded resource meanwhile, such as a call or a request's slot.
const (
	uncharged = 0
	overhead  = 200 // the frame and its channel
	// maxCharge is the most that a payload of ours counts for: whoever sends a
	// large one waits for it with Flush.
	maxCharge = 4 << 10
)

type frame struct {
	data    []byte
	charge  int
	written chan struct{}
}

// An outbox keeps frames in the order of their sending. A goroutine exists
// only while some are queued.
type outbox struct {
	mu      sync.Mutex
	queue   []*frame
	last    *frame // the newest frame not yet written; nil when none is
	charged int
}

// send returns nil if the frame is already written, or never will be.
func (c *Conn) send(data []byte, charge int) *frame {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if c.ctx.Err() != nil || o.charged > maxCharged {
		return nil
	}
	// Writing at once saves handing the frame to another goroutine.
	if o.last == nil && c.cfg.Stream != nil && c.cfg.Stream.TryWriteMessage(data) {
		c.tapOutbound(data)
		return nil
	}
	f := &frame{data: data, charge: charge, written: make(chan struct{})}
	if o.charged += f.charge; o.charged > maxCharged {
		// The sender may hold a lock that Failed takes.
		go c.Fail(fmt.Errorf("%w: the agent is not reading what is sent to it", ErrOverflow))
		return nil
	}
	if o.last == nil {
		go c.flush()
	}
	o.queue, o.last = append(o.queue, f), f
	return f
}

func (c *Conn) flush() {
	for f := c.dequeue(); f != nil; f = c.dequeue() {
		if f.data != nil {
			if err := c.transport.WriteMessage(c.ctx, f.data); err != nil {
				c.writeFailed(err)
				return // last stays set, so no other writer starts
			}
		}
		f.data = nil
		close(f.written)
	}
}

func (c *Conn) dequeue() *frame {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 {
		o.queue, o.last = nil, nil
		return nil
	}
	f := o.queue[0]
	o.queue[0], o.queue = nil, o.queue[1:]
	o.charged -= f.charge
	if f.data != nil {
		c.tapOutbound(f.data)
	}
	return f
}

func (c *Conn) writeFailed(err error) {
	select {
	case <-c.ctx.Done():
	case <-time.After(readAfterFailedWrite):
		c.Fail(c.cfg.Explain(err))
	}
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.queue = nil
}

// withdraw reports whether f was still queued, and so will never be written.
func (c *Conn) withdraw(f *frame) bool {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if f == nil || !slices.Contains(c.out.queue, f) {
		return false
	}
	f.data = nil
	return true
}

// Flush waits until everything sent so far has been written.
func (c *Conn) Flush(ctx context.Context) error {
	c.out.mu.Lock()
	last := c.out.last
	c.out.mu.Unlock()
	return c.await(ctx, last)
}

func (c *Conn) await(ctx context.Context, f *frame) error {
	if f == nil {
		return c.Err()
	}
	select {
	case <-f.written:
		return nil
	case <-c.ctx.Done():
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Conn) tapOutbound(data []byte) {
	if c.cfg.Tap != nil {
		c.cfg.Tap(true, data)
	}
}

// tapInbound takes the outbox's lock so that an answer cannot be seen before
// its request.
func (c *Conn) tapInbound(data []byte) {
	if c.cfg.Tap != nil {
		c.out.mu.Lock()
		defer c.out.mu.Unlock()
		c.cfg.Tap(false, data)
	}
}
