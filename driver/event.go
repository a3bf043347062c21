package driver

import (
	"context"
	"log/slog"
	"time"

	"github.com/acpdrive/acpdrive/acp"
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
	// EventSignal says that teardown sent a signal: Signal, and Session if it
	// was to one of that session's terminals.
	EventSignal EventKind = "signal"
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
	Signal    *teardown.Signal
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

// emitSized is for an event that holds size bytes of the agent's, and may be
// dropped. The others are as many as the caller's own turns and processes.
func (a *Agent) emitSized(e Event, size int) {
	if !a.observed() {
		return
	}
	event := new(e)
	event.Time, event.Agent = time.Now(), a
	a.enqueue(size, func() {
		if a.conn == nil || a.silenced { // it never started, or is over
			return
		}
		a.silenced = event.Kind == EventExit
		a.log.LogAttrs(context.Background(), slog.LevelDebug, string(event.Kind), event.attrs()...)
		if a.opts.OnEvent != nil {
			a.opts.OnEvent(*event)
		}
	})
}

func (a *Agent) emitSignal(signal teardown.Signal) {
	if hook := a.opts.Teardown.OnSignal; hook != nil {
		hook(signal)
	}
	a.emitSized(Event{Kind: EventSignal, Signal: &signal}, eventSize)
}

// enqueue runs a hook of the agent's in its turn. A hook that has fallen too
// far behind loses calls rather than ending sessions, and the log says so.
func (a *Agent) enqueue(size int, hook func()) {
	defer a.hooks.start()
	if !a.hooks.add(hook, size) {
		if n := a.dropped.Add(1); worthLogging(n) {
			go a.opts.Logger.Warn("OnEvent or OnNotification has fallen behind, and calls are being dropped", "count", n)
		}
	}
}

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
