package teardown

import (
	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// signalNotifier calls the caller's Logger and OnSignal for each signal, in
// order. It uses other goroutines, so that a hook that blocks cannot delay a
// signal. It is not safe for concurrent use.
type signalNotifier struct {
	done chan struct{} // closed when the calls so far have returned; nil if nothing was sent
}

func (n *signalNotifier) notify(o *Options, sent ...Signal) {
	if len(sent) == 0 {
		return
	}
	earlier, done := *n, make(chan struct{})
	n.done = done
	go func() {
		defer close(done)
		earlier.wait()
		for _, s := range sent {
			if s.Name == string(proc.Kill) {
				o.Logger.Warn("process did not exit; sent KILL", "pid", s.PID, "group", s.Group)
			}
			if o.OnSignal != nil {
				recovery.Call(o.Logger, "OnSignal", func() { o.OnSignal(s) })
			}
		}
	}()
}

// wait blocks until the calls so far have returned.
func (n *signalNotifier) wait() {
	if n.done != nil {
		<-n.done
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
