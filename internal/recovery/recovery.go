// Package recovery keeps a panic in a caller's hook or log handler from ending
// the host, which would leave its agents running.
package recovery

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
)

// Call runs the hook with the given name. It logs a panic, and then returns false.
func Call(log *slog.Logger, name string, hook func()) (returned bool) {
	defer func() {
		if p := recover(); p != nil {
			log.Error("a hook panicked", "hook", name, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	hook()
	return true
}

// Logger returns a logger whose calls never panic. A nil log discards. The
// first panic of log's handler is written to standard error, since no log is
// left to take it.
func Logger(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	if _, ok := log.Handler().(handler); ok {
		return log
	}
	return slog.New(handler{log.Handler(), new(sync.Once)})
}

type handler struct {
	next     slog.Handler
	reported *sync.Once
}

func (h handler) recover() {
	if p := recover(); p != nil {
		h.reported.Do(func() { fmt.Fprintf(os.Stderr, "acpdrive: the log handler panicked: %v\n%s", p, debug.Stack()) })
	}
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	defer h.recover()
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	defer h.recover()
	return h.next.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) (with slog.Handler) {
	defer h.recover()
	with = h // the result after a panic
	return handler{h.next.WithAttrs(attrs), h.reported}
}

func (h handler) WithGroup(name string) (with slog.Handler) {
	defer h.recover()
	with = h // the result after a panic
	return handler{h.next.WithGroup(name), h.reported}
}
