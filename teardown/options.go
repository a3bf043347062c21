package teardown

import (
	"fmt"
	"log/slog"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/internal/recovery"
)

// Options tune a teardown. The zero value, like a nil *Options, is safe.
type Options struct {
	// ExitGrace is how long the leader has to exit after Command.Hangup.
	// Zero means 3 s; negative means no wait.
	ExitGrace time.Duration

	// TermGrace is how long the tree has between TERM and KILL. Zero means
	// 5 s; negative means no wait.
	TermGrace time.Duration

	// KillWait is how long to wait after KILL before reporting what remains.
	// Zero or negative means 5 s.
	KillWait time.Duration

	// KeepSurvivors turns the sweep off, so that daemons stay. The leader's
	// group is still signalled while the leader lives.
	KeepSurvivors bool

	// Keeper runs the host's own binary again as the leader's parent. That
	// binary must call [KeeperMain]. Windows needs no keeper and ignores this.
	Keeper bool

	// KeeperPath names a binary that calls [KeeperMain], such as
	// acpdrive-keeper, to run in place of the host's. It implies Keeper.
	KeeperPath string

	// StateDir is the folder for receipts, by which a tree is found after its
	// host and keeper have both died. Empty writes none.
	StateDir string

	// Label is stored in the tree's receipt, for [Finding.Label] and
	// [ReapOptions.Label]. It is any UTF-8 text of up to 1,024 bytes, and must
	// not be a secret. It has no effect without a StateDir.
	Label string

	// Logger gets a warning for each KILL, and for each entry of a report's
	// Remaining, Unverified and Degraded. Nil is silent. A panic in its handler
	// is recovered, and written to standard error.
	Logger *slog.Logger

	// OnSignal is called after each signal that the host or its keeper sends.
	// For one Process the calls come one at a time, in order, with no lock held.
	// Done is closed only after the last call returns, so OnSignal must not wait
	// for Stop. A slow OnSignal or Logger never delays a signal. A panic is
	// recovered and logged.
	OnSignal func(Signal)

	// OnLimit is called for each kill that [Command.Limits] call for, which the
	// Logger is warned of too. Its calls take turns with OnSignal's, by the same rules.
	OnLimit func(LimitKill)
}

// withDefaults returns a copy in which no wait is zero and Logger is safe to call.
func (o *Options) withDefaults() Options {
	var c Options
	if o != nil {
		c = *o
	}
	if c.ExitGrace == 0 {
		c.ExitGrace = 3 * time.Second
	}
	if c.TermGrace == 0 {
		c.TermGrace = 5 * time.Second
	}
	if c.KillWait <= 0 {
		c.KillWait = 5 * time.Second
	}
	c.Logger = recovery.Logger(c.Logger)
	return c
}

const maxLabel = 1024

func checkLabel(label string) error {
	if len(label) > maxLabel || !utf8.ValidString(label) {
		return fmt.Errorf("the label must be UTF-8 text of at most %d bytes: %w", maxLabel, syscall.EINVAL)
	}
	return nil
}
