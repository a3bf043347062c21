package hooks

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// A PanicError says that the caller's code panicked, or called runtime.Goexit.
type PanicError struct {
	value any
	stack []byte
}

// Recovered makes an error of what recover returned. Call it in the deferred
// function, where the stack still shows the panic.
func Recovered(value any) error { return &PanicError{value, debug.Stack()} }

func (e *PanicError) Error() string { return fmt.Sprintf("a hook panicked: %v", e.value) }

// LogPanic reports whether err is a panic, and if so logs it with its stack.
func LogPanic(log *slog.Logger, err error) bool {
	p, ok := errors.AsType[*PanicError](err)
	if ok {
		log.Error("a hook panicked", "panic", p.value, "stack", string(p.stack))
	}
	return ok
}
