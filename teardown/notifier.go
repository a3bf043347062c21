package teardown

import (
	"sync"

	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// signalNotifier calls the caller's Logger, OnSignal and OnLimit, in order. It
// uses other goroutines, so that a hook that blocks cannot delay a signal.
type signalNotifier struct {
	mu   sync.Mutex
	done chan struct{} // closed when the calls so far have returned; nil if there were none
}

// run calls f after the earlier calls have returned.
func (n *signalNotifier) run(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	earlier, done := n.done, make(chan struct{})
	n.done = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		f()
	}()
}

// notify tells of the signals of a ladder.
func (n *signalNotifier) notify(o *Options, sent ...Signal) {
	if len(sent) == 0 {
		return
	}
	n.run(func() {
		for _, s := range sent {
			if s.Name == string(proc.Kill) {
				o.Logger.Warn("process did not exit; sent KILL", "pid", s.PID, "group", s.Group)
			}
			o.onSignal(s)
		}
	})
}

// wait blocks until the calls so far have returned.
func (n *signalNotifier) wait() {
	n.mu.Lock()
	done := n.done
	n.mu.Unlock()
	if done != nil {
		<-done
	}
}

func (o *Options) onSignal(s Signal) {
	if o.OnSignal != nil {
		recovery.Call(o.Logger, "OnSignal", func() { o.OnSignal(s) })
	}
}

func (o *Options) onLimit(kill LimitKill) {
	o.Logger.Warn(kill.String())
	if o.OnLimit != nil {
		recovery.Call(o.Logger, "OnLimit", func() { o.OnLimit(kill) })
	}
}

// warn logs what went wrong in a teardown.
func (o *Options) warn(r Report) {
	for _, lost := range r.Degraded {
		o.Logger.Warn("teardown is limited on this system", "pid", r.PID, "cause", lost)
	}
	for _, s := range r.Remaining {
		o.Logger.Warn("process could not be ended", "pid", s.PID, "name", s.Name, "problem", s.Problem)
	}
	if r.Unverified != "" {
		o.Logger.Warn(ErrUnverified.Error(), "pid", r.PID, "cause", r.Unverified)
	}
}
