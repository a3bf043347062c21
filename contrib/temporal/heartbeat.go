package acptemporal

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
)

// A heartbeat reports by the clock, not by the agent's updates: a silent agent
// or a full pool is no dead worker, and the answer to a heartbeat is how a
// cancellation arrives.
type heartbeat struct {
	mu       sync.Mutex
	progress Progress
}

func (h *heartbeat) change(f func(*Progress)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f(&h.progress)
}

func (h *heartbeat) start(ctx context.Context) (stop func()) {
	every := time.Second // the SDK sends fewer
	if limit := activity.GetInfo(ctx).HeartbeatTimeout; limit > 0 {
		every = max(min(every, limit/4), time.Millisecond)
	}
	ctx = context.WithoutCancel(ctx) // teardown may outlast the timeout
	record := func() {
		var now Progress
		h.change(func(p *Progress) { now = *p })
		activity.RecordHeartbeat(ctx, now)
	}
	done := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for tick := time.Tick(every); ; {
			select {
			case <-tick:
				record()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		beating.Wait()
	}
}
