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
	// stallWait is how long a reader may make no progress once the command is cancelled.
	stallWait = time.Second
	// lastWait is how long it has in all once the agents are killed.
	lastWait = 250 * time.Millisecond
)

// A queuedWriter writes to a stream from a goroutine of its own. A blocked write to
// an inherited descriptor cannot be interrupted, only left behind.
type queuedWriter struct {
	to                io.Writer
	cancelled, killed <-chan struct{}
	failed            func(error)

	mu       sync.Mutex
	queued   []byte
	pending  int // queued, or being written
	lost     bool
	deadline time.Time     // set by the first wait after the kill
	progress chan struct{} // closed when pending falls; nil if nobody waits
}

func (w *queuedWriter) write(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost || text == "" {
		return
	}
	if w.pending == 0 {
		go w.drain()
	}
	w.queued = append(w.queued, text...)
	w.pending += len(text)
}

func (w *queuedWriter) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queued) > 0 {
		next := w.queued[:min(len(w.queued), piece)]
		w.queued = w.queued[len(next):]
		w.mu.Unlock()
		_, err := w.to.Write(next)
		if err != nil {
			w.failed(err)
		}
		w.mu.Lock()
		w.pending -= len(next)
		w.advance(err != nil)
	}
	w.queued = nil
}

// advance wakes those who wait.
func (w *queuedWriter) advance(lost bool) {
	if lost {
		w.lost, w.queued = true, nil
	}
	if w.progress != nil {
		close(w.progress)
		w.progress = nil
	}
}

// wait returns when at most limit bytes are pending, or the stream is lost.
func (w *queuedWriter) wait(limit int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.pending > limit && !w.lost {
		if w.progress == nil {
			w.progress = make(chan struct{})
		}
		progress, cancelled, killed := w.progress, w.cancelled, w.killed
		var expired <-chan time.Time
		if closed(killed) {
			if w.deadline.IsZero() {
				w.deadline = time.Now().Add(lastWait)
			}
			cancelled, killed, expired = nil, nil, time.After(time.Until(w.deadline))
		} else if closed(cancelled) {
			cancelled, expired = nil, time.After(stallWait)
		}
		w.mu.Unlock()
		stalled := false
		select {
		case <-progress:
		case <-cancelled:
		case <-killed:
		case <-expired:
			stalled = true
		}
		w.mu.Lock()
		if stalled {
			w.advance(true)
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
