package console

import (
	"io"
	"sync"
	"time"
)

const (
	// backlog is how much may wait for a reader before Pace holds writers back.
	backlog = 256 << 10
	// piece is the most written at once, so that a slow reader shows progress.
	piece = 16 << 10
	// stallWait is how long a reader may make no progress once we are leaving.
	stallWait = time.Second
	// lastWait is how long it has in all once we are in a hurry.
	lastWait = 250 * time.Millisecond
)

// An outlet writes to a stream from a goroutine of its own. A blocked write to
// an inherited descriptor cannot be interrupted, only left behind.
type outlet struct {
	to             io.Writer
	leaving, hurry <-chan struct{}
	failed         func(error)

	mu       sync.Mutex
	queued   []byte
	pending  int // queued, or being written
	lost     bool
	deadline time.Time     // set by the first wait in a hurry
	progress chan struct{} // closed when pending falls; nil if nobody waits
}

func (o *outlet) write(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lost || text == "" {
		return
	}
	if o.pending == 0 {
		go o.drain()
	}
	o.queued = append(o.queued, text...)
	o.pending += len(text)
}

func (o *outlet) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queued) > 0 {
		next := o.queued[:min(len(o.queued), piece)]
		o.queued = o.queued[len(next):]
		o.mu.Unlock()
		_, err := o.to.Write(next)
		if err != nil {
			o.failed(err)
		}
		o.mu.Lock()
		o.pending -= len(next)
		o.advance(err != nil)
	}
	o.queued = nil
}

// advance wakes those who wait.
func (o *outlet) advance(lost bool) {
	if lost {
		o.lost, o.queued = true, nil
	}
	if o.progress != nil {
		close(o.progress)
		o.progress = nil
	}
}

// wait returns when at most limit bytes are pending, or the stream is lost.
func (o *outlet) wait(limit int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.pending > limit && !o.lost {
		if o.progress == nil {
			o.progress = make(chan struct{})
		}
		progress, leaving, hurry := o.progress, o.leaving, o.hurry
		var expired <-chan time.Time
		if closed(hurry) {
			if o.deadline.IsZero() {
				o.deadline = time.Now().Add(lastWait)
			}
			leaving, hurry, expired = nil, nil, time.After(time.Until(o.deadline))
		} else if closed(leaving) {
			leaving, expired = nil, time.After(stallWait)
		}
		o.mu.Unlock()
		stalled := false
		select {
		case <-progress:
		case <-leaving:
		case <-hurry:
		case <-expired:
			stalled = true
		}
		o.mu.Lock()
		if stalled {
			o.advance(true)
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
