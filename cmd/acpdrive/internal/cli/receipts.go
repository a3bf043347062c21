package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/internal/bytesize"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/spf13/cobra"
)

// A receiptAction gives the verdicts on a state folder: teardown.Inspect or teardown.Reap.
type receiptAction func(context.Context, string, *teardown.ReapOptions) ([]teardown.Finding, error)

func (a *app) psCommand() *cobra.Command {
	return a.receiptCommand(teardown.Inspect, &teardown.ReapOptions{}, &grace{}, &cobra.Command{
		Use:   "ps",
		Short: "List running agents, and whether anyone still owns them",
		Long: `Give each receipt under ACPDRIVE_STATE_DIR a verdict, from the live processes:
owned, orphan, stale or failure. Nothing is signalled or removed. The exit code
is 1 if any verdict is failure.`,
	})
}

func (a *app) reapCommand() *cobra.Command {
	var opts teardown.ReapOptions
	var wait grace
	cmd := a.receiptCommand(teardown.Reap, &opts, &wait, &cobra.Command{
		Use:   "reap",
		Short: "End the agents whose owners are gone",
		Long: `End every orphan that ps would list, with all that it started, and remove the
receipts of what is gone. Agents whose owners live are left alone. The exit code
is 1 if any verdict is failure.`,
	})
	cmd.Flags().Var(&wait, "grace", "the wait between TERM and KILL (default 5s)")
	cmd.Flags().BoolVar(&opts.Wait, "wait", false, "wait for agents that their keepers are still ending")
	cmd.Flags().BoolVar(&opts.WaitOwned, "wait-owned", false, "wait for every agent that is running now")
	return cmd
}

func (a *app) receiptCommand(action receiptAction, opts *teardown.ReapOptions, wait *grace, cmd *cobra.Command) *cobra.Command {
	var format string
	formatFlag(cmd, &format)
	cmd.Flags().StringVar(&opts.Label, "label", "", "only the receipts whose label is this `text`")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		dir, err := teardown.DefaultStateDir()
		if err != nil {
			return err
		}
		opts.TermGrace, opts.Logger = time.Duration(wait.duration), a.log
		findings, err := action(a.ctx, dir, opts)
		if err != nil && len(findings) == 0 {
			return err
		}
		if opts.Label != "" {
			dir += fmt.Sprintf(" with the label %q", opts.Label)
		}
		return cmp.Or(err, a.writeFindings(dir, findings, format))
	}
	return cmd
}

func (a *app) writeFindings(dir string, findings []teardown.Finding, format string) (err error) {
	failures := 0
	rows := [][]string{{"VERDICT", "PID", "COMMAND", "STARTED", "PROCS", "MEMORY", "DETAIL"}}
	for _, f := range findings {
		if f.Verdict == teardown.VerdictFailure {
			failures++
		}
		if rows = append(rows, findingRow(f)); format == formatJSON {
			err = cmp.Or(err, a.writeJSON(f))
		}
	}
	switch {
	case format == formatJSON:
	case len(findings) == 0:
		a.console.Note(console.Line{Text: "no receipts under " + dir})
	default:
		err = a.writeTable(rows)
	}
	if failures > 0 {
		return fmt.Errorf("the verdict is failure for %d of %d", failures, len(findings))
	}
	return err
}

func findingRow(f teardown.Finding) []string {
	pid, started, detail := "-", "-", f.Diagnostic
	if f.PID != 0 {
		pid = strconv.Itoa(f.PID)
	}
	processes, memory := "-", "-"
	if f.Processes > 0 {
		processes, memory = strconv.Itoa(f.Processes), strings.ReplaceAll(bytesize.Format(f.MemoryBytes), " ", "")
	}
	if !f.Started.IsZero() {
		started = f.Started.Local().Format(time.DateTime)
	}
	switch {
	case f.Verdict == teardown.VerdictFailure && f.Receipt != "":
		detail += " (" + f.Receipt + ")"
	case f.Removed && f.Report != nil && f.Report.Unverified == "":
		detail += "; ended, receipt removed"
	case f.Removed:
		detail += "; receipt removed"
	}
	if f.Label != "" {
		detail += fmt.Sprintf("; label %q", f.Label)
	}
	return []string{string(f.Verdict), pid, cmp.Or(f.Command, "-"), started, processes, memory, detail}
}
