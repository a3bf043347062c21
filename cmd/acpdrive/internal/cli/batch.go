package cli

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/batch"
	"github.com/acpdrive/acpdrive/driver"
)

// A batchRun is one use of the batch command.
type batchRun struct {
	*app
	agentFlags
	out               string
	parallel, maxUses int
}

func (a *app) batchCommand() *cobra.Command {
	b := &batchRun{app: a}
	cmd := &cobra.Command{
		Use:   "batch [flags] --out RESULTS.jsonl TASKS.jsonl [-- COMMAND [ARG...]]",
		Short: "Run a file of tasks on many agents, and go on after any kill",
		Long: `Run each line of TASKS.jsonl, {"id": ..., "prompt": ..., "cwd": ...}, in a
session of its own, and append its result to RESULTS.jsonl. Run the same command
again to do the tasks that have no result with the status "ok".

Exit codes: 0 every task is ok, 1 some failed, 2 wrong usage or a bad file,
3 all that failed had another stop reason, 4 authentication is needed,
124 all that failed timed out, 130 SIGINT, 143 SIGTERM.`,
		Example: `  acpdrive batch --agent stub --out results.jsonl tasks.jsonl
  acpdrive batch --parallel 8 --out results.jsonl tasks.jsonl -- gemini --acp`,
		ValidArgsFunction: completeFiles,
		RunE:              func(cmd *cobra.Command, args []string) error { return b.execute(splitAtDash(cmd, args)) },
	}
	flags := cmd.Flags()
	flags.StringVar(&b.out, "out", "", "append the results to this `file` (required)")
	flags.IntVar(&b.parallel, "parallel", 4, "the `number` of agents at once")
	flags.IntVar(&b.maxUses, "max-uses", 1, "the `number` of tasks that one agent may serve")
	b.register(cmd)
	flags.Lookup("attach").Usage = "send this `file` with each prompt (repeatable)"
	flags.Lookup("cwd").Usage = "the tasks' `dir` (default \".\")"
	flags.Lookup("permissions").Usage = "the `policy` for tools: ask, allow, read-only or deny\n(default read-only)"
	flags.Lookup("record").Usage = "write each agent's transcript to `file`-RANDOM"
	complete(cmd, "out", completeFiles)
	return cmd
}

func (b *batchRun) execute(args, command []string) error {
	if err := b.check(args); err != nil {
		return err
	}
	l, err := b.build(b.app, command)
	if err != nil {
		return err
	}
	work, err := untilDone(b.ctx, func() (*batch.Batch, error) { return batch.Open(args[0], b.out, b.cwd) })
	if err != nil {
		return &codedError{exitUsage, err}
	}
	defer work.Close() // each result is on disk already
	for _, warning := range work.Warnings {
		b.warnf("%s", warning)
	}
	var refused atomic.Int64
	l.options.OnEvent = func(e driver.Event) {
		if e.Kind == driver.EventPermission && e.Option != nil && (e.Option.Kind == acp.RejectOnce || e.Option.Kind == acp.RejectAlways) {
			refused.Add(1)
		}
	}
	pool, err := driver.NewPool(l.command, driver.PoolConfig{Size: b.parallel, MaxUses: b.maxUses, Options: l.options})
	if err != nil {
		return err
	}
	// After a second signal, turns end because their agents are killed.
	defer context.AfterFunc(b.hurry, func() { _ = pool.Shutdown(b.hurry) })()

	progress := startBatchProgress(b.ctx, b.console, pool, len(work.Pending), work.Skipped)
	err = work.Run(b.ctx, batch.Config{
		Pool: pool, Session: l.session, OpenTimeout: l.options.StartTimeout,
		Attachments: b.attachments, OnResult: progress.add,
	})
	left := pool.Shutdown(b.hurry)
	if n := refused.Load(); n > 0 && b.permissions == "" { // such a turn usually ends "ok"
		b.warnf("tool calls refused: %d; --permissions is %s unless given", n, permitReading)
	}
	progress.finish(b.out)

	if err == nil {
		err = progress.verdict()
	}
	return ending{left: left}.explain(err)
}

// check checks what is particular to batch.
func (b *batchRun) check(args []string) error {
	switch {
	case len(args) == 0:
		return usagef("no task file: give one, with a JSON object on each line")
	case len(args) > 1:
		return usagef("%d arguments where one task file belongs: put -- before the agent's command", len(args))
	case strings.TrimSpace(b.out) == "" || b.out == "-":
		return usagef("--out must name a file for the results")
	case b.parallel < 1:
		return usagef("--parallel must be at least 1")
	case b.maxUses < 1:
		return usagef("--max-uses must be at least 1")
	case b.permissions == permitAsk && b.parallel > 1:
		return usagef("--permissions ask needs --parallel 1, so that it is clear which task asks")
	}
	return nil
}
