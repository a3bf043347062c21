package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/batch"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// A batchRun is one use of the batch command.
type batchRun struct {
	*app
	agentFlags
	out               string
	parallel, maxUses int
	redoRefused       bool
	flags             *pflag.FlagSet
}

func (a *app) batchCommand() *cobra.Command {
	b := &batchRun{app: a}
	cmd := &cobra.Command{
		Use:   "batch [flags] --out RESULTS.jsonl TASKS [-- COMMAND [ARG...]]",
		Short: "Run a file of tasks on many agents, and go on after any kill",
		Long: `Run each task in a session of its own, and append its result to RESULTS.jsonl.
TASKS is JSON lines, a JSON array, CSV or TSV; "-" is stdin. A task has a
"prompt", and may have an "id" and a "cwd". Run the same command again to do the
tasks that have no result with the status "ok".

Exit codes: 0 every task is ok, 1 some failed, 2 wrong usage or a bad file,
3 all that failed had another stop reason, 4 authentication is needed, 5 all
that failed passed a limit, 6 a refusal (if asked for), 124 all that failed
timed out, 130 SIGINT, 143 SIGTERM.`,
		Example: `  acpdrive batch --agent stub --out results.jsonl tasks.csv
  acpdrive batch --parallel 8 --out results.jsonl tasks.jsonl -- gemini --acp`,
		ValidArgsFunction: completeFiles,
		RunE:              func(cmd *cobra.Command, args []string) error { return b.execute(splitAtDash(cmd, args)) },
	}
	flags := cmd.Flags()
	flags.StringVar(&b.out, "out", "", "append the results to this `file` (required)")
	flags.IntVar(&b.parallel, "parallel", 4, "the `number` of agents at once")
	flags.IntVar(&b.maxUses, "max-uses", 1, "the `number` of tasks that one agent may serve")
	flags.BoolVar(&b.redoRefused, "redo-refused", false, "also run the ok tasks that had a tool call refused")
	b.flags, b.notInDir = flags, true
	b.register(cmd)
	flags.Lookup("attach").Usage = "send a `file` or pipe with each prompt (repeatable)"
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
	work, err := b.open(args[0], l.session.Dir)
	if err != nil {
		return &codedError{exitUsage, err}
	}
	defer work.Close() // each result is on disk already
	for _, warning := range work.Warnings {
		b.warnf("%s", warning)
	}
	if err := b.checkMounted(work.Pending); err != nil {
		return err
	}
	poolConfig := driver.PoolConfig{Size: b.parallel, MaxUses: b.maxUses, Options: l.options}
	if err := l.confineTasks(&poolConfig, work.Pending); err != nil {
		return err
	}
	pool, err := driver.NewPool(l.command, poolConfig)
	if err != nil {
		return err
	}
	// After a second signal, turns end because their agents are killed.
	defer context.AfterFunc(b.killCtx, func() { _ = pool.Shutdown(b.killCtx) })()

	progress := startBatchProgress(b.ctx, b.console, pool, work)
	err = work.Run(b.ctx, batch.Config{
		Pool: pool, Session: l.session, CheckDirs: l.confiner.check, OpenTimeout: l.options.StartTimeout,
		Attachments: l.attachmentBlocks, Configure: b.setOptions, Audit: l.audit, OnResult: progress.add,
	})
	left := pool.Shutdown(b.killCtx)
	b.tellEnded(l.audit)
	progress.finish(b.out, b.policy())
	if progress.refused > 0 {
		b.tellHowToRedo(progress.refused, args[0])
	}
	if err == nil {
		err = progress.exitError(b.failOnRefusal)
	}
	return ending{left: left}.explain(err)
}

// open reads the tasks and the results so far.
func (b *batchRun) open(tasks, dir string) (*batch.Batch, error) {
	var text string
	var err error
	if tasks == "-" {
		tasks = "<stdin>"
		if text, err = b.readStdinText(tasklist.MaxBytes); err != nil {
			return nil, fmt.Errorf("%s: %w", tasks, err)
		}
	} else if text, err = untilDone(b.ctx, func() (string, error) { return userfile.ReadUpTo(tasks, tasklist.MaxBytes) }); err != nil {
		return nil, err
	}
	return untilDone(b.ctx, func() (*batch.Batch, error) {
		list, err := tasklist.Parse(tasks, text, dir)
		if err != nil {
			return nil, err
		}
		return batch.Open(list, b.out, b.redoRefused)
	})
}

// check checks what is particular to batch.
func (b *batchRun) check(args []string) error {
	switch {
	case len(args) == 0:
		return usagef("no task file: give one, or - to read the tasks from stdin")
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
