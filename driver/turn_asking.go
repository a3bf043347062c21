package driver

import (
	"context"
	"time"
)

// askingClock counts the time in which a turn has an open request for
// permission. Requests that overlap count once. Session.mu guards it.
type askingClock struct {
	open  int
	since time.Time
	total time.Duration
}

// pauseTimeout stops the clock of [SessionConfig.Timeout], if the config asks for
// that, until resume is called or ctx ends. t may be nil.
func (t *Turn) pauseTimeout(ctx context.Context) (resume func()) {
	if t == nil || !t.session.cfg.TimeoutExcludesPermission {
		return func() {}
	}
	t.countAsking(+1)
	stop := context.AfterFunc(ctx, func() { t.countAsking(-1) })
	return func() {
		if stop() {
			t.countAsking(-1)
		}
	}
}

func (t *Turn) countAsking(change int) {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	c, now := &t.asking, time.Now()
	if c.open > 0 {
		c.total += now.Sub(c.since)
	}
	c.open, c.since = c.open+change, now
	if c.open == 0 && t.phase != finished {
		t.session.touch()
		t.checkTimeouts(now)
	}
}

// timeLimit returns how long the turn may last, or zero if there is no bound now.
func (t *Turn) timeLimit() time.Duration {
	if limit := t.session.cfg.Timeout; limit > 0 && t.asking.open == 0 {
		return max(limit, limit+t.asking.total) // the sum may overflow
	}
	return 0
}
