package driver

import (
	"context"
	"log/slog"
	"math/bits"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/teardown"
)

// An EventKind says what happened. Later releases may add kinds.
type EventKind string

// The kinds of event, and the fields that each sets beside Kind, Time and Agent.
const (
	// EventSpawn says that the agent's process has started.
	EventSpawn EventKind = "spawn"
	// EventHandshake says that the handshake is over: Duration, Err.
	EventHandshake EventKind = "handshake"
	// EventTurnStart says that a prompt is being sent: Session, Turn.
	EventTurnStart EventKind = "turn_start"
	// EventTurnEnd follows every EventTurnStart: Session, Turn, Duration,
	// Result, Err.
	EventTurnEnd EventKind = "turn_end"
	// EventToolCall says that a tool call appeared or changed its status:
	// Session, Turn (nil between turns), ToolCall.
	EventToolCall EventKind = "tool_call"
	// EventPermission says that a request for permission was answered:
	// Session, Turn, ToolCall, Duration, Err (the policy's), and Option, which
	// is nil if the answer was "cancelled".
	EventPermission EventKind = "permission"
	// EventWarning says that something was dropped or refused: Warning, and
	// Session if it is known.
	EventWarning EventKind = "warning"
	// EventSignal says that teardown sent a signal: Signal, and Session if it
	// was to one of that session's terminals.
	EventSignal EventKind = "signal"
	// EventLimit says that a process, or the whole tree, was killed for
	// [Command.Limits]: LimitKill. The Logger is warned of it too.
	EventLimit EventKind = "limit"
	// EventSweep says that the search for survivors is over: Report, and Err
	// if something could not be ended.
	EventSweep EventKind = "sweep"
	// EventExit says that the agent is gone, and is its last event: Err as
	// [Agent.Err] returns it, and Report if it had a process.
	EventExit EventKind = "exit"
)

// An Event is one step in an agent's life, for [Options.OnEvent].
type Event struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Kind EventKind
	// Time is when it happened, which may be well before the hook runs.
	Time  time.Time
	Agent *Agent

	Session *Session
	// SessionID is set with ToolCall: the session's own id, or that of the
	// subagent whose call it is. Only the two together name a call.
	SessionID acp.SessionID
	Turn      *Turn
	Duration  time.Duration
	Result    *Result
	ToolCall  *ToolCall
	Option    *acp.PermissionOption
	Warning   *Warning
	Signal    *teardown.Signal
	LimitKill *teardown.LimitKill
	Report    *teardown.Report
	Err       error
}

// eventSize is what a queued event counts for, beside what it points to.
const eventSize = 512

// observed reports whether building an event is worth the trouble.
func (a *Agent) observed() bool {
	return a.opts.OnEvent != nil || a.opts.Logger.Enabled(context.Background(), slog.LevelDebug)
}

// emit runs none of the caller's code, so it may be called under any lock.
func (a *Agent) emit(e Event) { a.emitSized(e, 0) }

// emitSized is for events whose number is up to the agent. They count size bytes
// towards the queue's bound, and are dropped past it. Size 0 is never dropped.
func (a *Agent) emitSized(e Event, size int) {
	if !a.observed() {
		return
	}
	event := new(e)
	event.Time, event.Agent = time.Now(), a
	a.enqueue(size, func() {
		if a.link.conn == nil || a.exitSeen { // it never started, or is over
			return
		}
		a.exitSeen = event.Kind == EventExit
		if event.Kind != EventWarning { // which is logged already
			a.log.LogAttrs(context.Background(), slog.LevelDebug, string(event.Kind), event.attrs()...)
		}
		if a.opts.OnEvent != nil {
			a.opts.OnEvent(*event)
		}
	})
}

// teardownOptions returns the options for the agent's process if s is nil, and
// otherwise for the terminals of s. They report each signal, and each kill for a
// limit, as an event.
func (a *Agent) teardownOptions(s *Session) teardown.Options {
	opts := a.opts.Teardown
	if s == nil && a.mounts != nil && opts.ExitGrace == 0 {
		opts.ExitGrace = remoteExitGrace
	}
	opts.OnSignal = func(signal teardown.Signal) {
		if hook := a.opts.Teardown.OnSignal; hook != nil {
			recovery.Call(opts.Logger, "OnSignal", func() { hook(signal) })
		}
		a.signalled(s, signal)
	}
	opts.OnLimit = func(kill teardown.LimitKill) {
		a.limited(s, kill)
		if hook := a.opts.Teardown.OnLimit; hook != nil {
			hook(kill)
		}
	}
	return opts
}

func (a *Agent) signalled(s *Session, signal teardown.Signal) {
	a.emitSized(Event{Kind: EventSignal, Session: s, Signal: &signal}, eventSize)
}

func (a *Agent) limited(s *Session, kill teardown.LimitKill) {
	if s == nil {
		a.lastKill.Store(&datedKill{kill, time.Now()})
	}
	a.emitSized(Event{Kind: EventLimit, Session: s, LimitKill: &kill}, eventSize)
}

// enqueue adds a call to the agent's queue of hooks. If the queue is full, the call
// is dropped and logged; no session fails.
func (a *Agent) enqueue(size int, hook func()) {
	defer a.hooks.Start()
	if !a.hooks.Add(hook, size) {
		if n := a.dropped.Add(1); worthLogging(n) {
			go a.opts.Logger.Warn("OnEvent or OnNotification has fallen behind, and calls are being dropped", "count", n)
		}
	}
}

// worthLogging reports whether to log the nth occurrence of something: the first
// hundred, and then the powers of two.
func worthLogging(n int64) bool { return n <= 100 || bits.OnesCount64(uint64(n)) == 1 }

func (e *Event) attrs() (attrs []slog.Attr) {
	if e.Session != nil {
		attrs = append(attrs, slog.String("session", string(e.Session.id)))
	}
	if e.Duration != 0 {
		attrs = append(attrs, slog.Duration("took", e.Duration))
	}
	if e.Result != nil {
		attrs = append(attrs, slog.String("stop", string(e.Result.StopReason)), slog.Bool("cancelled", e.Result.Cancelled))
	}
	if c := e.ToolCall; c != nil { // its title may quote a command line
		attrs = append(attrs, slog.String("tool", string(c.ToolCallID)), slog.String("kind", string(c.Kind)), slog.String("status", string(c.Status)))
	}
	if e.Option != nil {
		attrs = append(attrs, slog.String("answer", string(e.Option.Kind)))
	}
	if e.Signal != nil {
		attrs = append(attrs, slog.Any("signal", *e.Signal))
	}
	if e.Report != nil {
		attrs = append(attrs, slog.String("exit", e.Report.Exit.String()), slog.Int("swept", len(e.Report.Swept)))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	return attrs
}
