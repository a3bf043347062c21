package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/driver"
)

// limitFlags bound what an agent may take.
type limitFlags struct {
	resources                    resourceFlags
	timeout, idleTimeout, settle duration
	startTimeout                 duration
	grace                        grace
}

// defineTurn defines the flags of the commands that give prompts.
func (f *limitFlags) defineTurn(cmd *cobra.Command) {
	groupLimits.define(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.timeout, "timeout", "the `time` that a turn may take, such as 10m")
		flags.Var(&f.idleTimeout, "idle-timeout", "the `time` that the agent may be silent in a turn")
		flags.Var(&f.settle, "settle", "after a turn, take text until this `time` of quiet")
	})
	f.resources.define(cmd)
}

// defineProcess defines the flags of every command that starts an agent.
func (f *limitFlags) defineProcess(cmd *cobra.Command) {
	f.startTimeout = duration(time.Minute)
	groupLimits.define(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.startTimeout, "start-timeout", "the `time` to start; 0 for no limit")
		flags.Var(&f.grace, "grace", "each `wait` to cancel or end it (default 3s to 5s)")
	})
}

func (f *limitFlags) apply(l *launch) {
	l.command.Limits = f.resources.limits
	wait := time.Duration(f.grace.duration)
	l.options.StartTimeout = cmp.Or(time.Duration(f.startTimeout), -1)
	l.options.CancelGrace, l.options.Teardown.ExitGrace, l.options.Teardown.TermGrace = wait, wait, wait
	l.session.Timeout, l.session.IdleTimeout = time.Duration(f.timeout), time.Duration(f.idleTimeout)
	l.session.Settle = time.Duration(f.settle)
}

// startContext bounds the opening of a session, or a change of its settings.
func (f *limitFlags) startContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := time.Duration(f.startTimeout)
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, &driver.TimeoutError{Kind: driver.TimeoutStart, After: limit})
}
