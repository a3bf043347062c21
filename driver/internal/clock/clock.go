// Package clock decides which of a turn's timeouts has run out. It is a pure
// function of the limits, the turn's activity and the time.
package clock

import "time"

// Limits are a turn's timeouts. Zero means none.
type Limits struct {
	Turn, Idle time.Duration
	// Tool takes the place of Idle during a tool call, unless it is zero. A
	// negative value means no bound.
	Tool time.Duration
	// Settle is the quiet that ends a turn which the agent has answered.
	Settle time.Duration
	// Grace is the agent's time to answer a cancellation. It must be positive.
	Grace time.Duration
}

// Activity is what has happened in a turn.
type Activity struct {
	Began     time.Time
	Cancelled time.Time // zero if it has not been
	Heard     time.Time // the last sign of life
	Settling  bool      // the agent has answered the prompt
	Paused    bool      // the agent is waiting for us, so its silence does not count
	InTool    bool
}

// A Limit names one of the Limits.
type Limit int

// The limits.
const (
	None Limit = iota
	Turn
	Idle
	Tool
	Settle
	Grace
)

// Check returns the limit that has run out. If that is None, it also returns
// how soon one could, or zero if none can.
func (l Limits) Check(a Activity, now time.Time) (expired Limit, next time.Duration) {
	due := func(since time.Time, limit time.Duration) bool {
		left := limit - now.Sub(since)
		if limit > 0 && left > 0 && (next == 0 || left < next) {
			next = left
		}
		return limit > 0 && left <= 0
	}
	silence, limit := Idle, l.Idle
	if a.InTool && l.Tool != 0 {
		silence, limit = Tool, l.Tool
	}
	switch {
	case !a.Cancelled.IsZero():
		if due(a.Cancelled, l.Grace) {
			return Grace, 0
		}
	case due(a.Began, l.Turn):
		return Turn, 0
	case a.Settling:
		if due(a.Heard, l.Settle) {
			return Settle, 0
		}
	case !a.Paused && due(a.Heard, limit):
		return silence, 0
	default: // the next update could put either limit in force
		due(now, l.Idle)
		due(now, l.Tool)
	}
	return None, next
}
