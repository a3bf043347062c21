// Package child lets the driver take over a process that its caller started with
// package stdio, without any of that being public.
package child

import (
	"io"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/internal/tail"
	"github.com/acpdrive/acpdrive/teardown"
)

const tailSize = 4 << 10

// A Child is what is known of a process beside its tree and its messages.
type Child struct {
	stderr tail.Log
	own    copier // the starter's

	mu       sync.Mutex
	command  teardown.Command
	follower *Follower
	copies   []*copier     // the follower's
	replayed chan struct{} // closed once copies have had the earlier output; nil before Follow
}

// A Follower is told what happens to a process from now on.
type Follower struct {
	// Stderr are given the end of what the process has written, and all that follows.
	// The starter's own writer is not given it a second time.
	Stderr   []io.Writer
	OnSignal func(teardown.Signal)
	OnLimit  func(teardown.LimitKill)
}

// New returns the Child of cmd, and the options to start it with. stderr, unless
// nil, is given a copy of what is written to the Child.
func New(cmd teardown.Command, stop teardown.Options, stderr io.Writer) (*Child, *teardown.Options) {
	cmd.Args, cmd.Env = slices.Clone(cmd.Args), slices.Clone(cmd.Env)
	c := &Child{stderr: tail.Log{Limit: tailSize}, command: cmd, own: copier{to: stderr, log: recovery.Logger(stop.Logger)}}
	onSignal, onLimit := stop.OnSignal, stop.OnLimit
	stop.OnSignal = func(s teardown.Signal) {
		if f := c.followed(); f != nil {
			defer f.OnSignal(s)
		}
		if onSignal != nil {
			onSignal(s)
		}
	}
	stop.OnLimit = func(kill teardown.LimitKill) {
		if f := c.followed(); f != nil {
			f.OnLimit(kill)
		}
		if onLimit != nil {
			onLimit(kill)
		}
	}
	return c, &stop
}

func (c *Child) followed() *Follower {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.follower
}

// TakeCommand returns what was started, and forgets it: an environment is large.
func (c *Child) TakeCommand() (cmd teardown.Command) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cmd, c.command = c.command, teardown.Command{}
	return cmd
}

// Follow may be called once. A panic in a writer goes to log.
func (c *Child) Follow(f Follower, log *slog.Logger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range f.Stderr {
		if w != nil && (!reflect.ValueOf(w).Comparable() || w != c.own.to) {
			c.copies = append(c.copies, &copier{to: w, log: log})
		}
	}
	c.follower, c.replayed = &f, make(chan struct{})
	go func(earlier []byte) { // a writer may block
		defer close(c.replayed)
		for _, to := range c.copies {
			to.write(earlier)
		}
	}([]byte(c.stderr.String()))
}

// Replayed returns a channel that is closed once the follower has had the standard
// error from before Follow, or nil if there is no follower.
func (c *Child) Replayed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replayed
}

// Write takes the process's standard error, from one goroutine.
func (c *Child) Write(p []byte) (int, error) {
	c.mu.Lock()
	_, _ = c.stderr.Write(p)
	copies, replayed := c.copies, c.replayed
	c.mu.Unlock()
	c.own.write(p)
	for _, to := range copies {
		<-replayed
		to.write(p)
	}
	return len(p), nil
}

// Stderr returns the end of what was written.
func (c *Child) Stderr() string { return c.stderr.String() }

// A copier writes to a caller's writer until that panics.
type copier struct {
	to       io.Writer // may be nil
	log      *slog.Logger
	panicked bool
}

func (c *copier) write(p []byte) {
	if c.to != nil && !c.panicked && len(p) > 0 {
		c.panicked = !recovery.Call(c.log, "Stderr", func() { _, _ = c.to.Write(p) })
	}
}

// A Holder lets a public type that embeds it give its Child to [Of], and to nobody
// outside this module.
type Holder struct{ child *Child }

// Hold returns a Holder of c.
func Hold(c *Child) Holder { return Holder{c} }

func (h Holder) heldChild() *Child { return h.child }

// Of returns the Child of a type that embeds a Holder.
func Of(h interface{ heldChild() *Child }) *Child { return h.heldChild() }
