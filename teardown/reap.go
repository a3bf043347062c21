package teardown

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/confine"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
)

// Verdict is the judgement on a receipt. More may be added.
type Verdict string

// The verdicts.
const (
	// VerdictOwned means that the host or keeper that started the tree is
	// alive. It is left alone.
	VerdictOwned Verdict = "owned"
	// VerdictOrphan means that the owner is gone and the leader, verified by
	// identity, runs on. Reap ends the tree and removes the receipt.
	VerdictOrphan Verdict = "orphan"
	// VerdictStale means that the leader is gone too. Reap ends any process
	// that carries its marker, and removes the receipt.
	VerdictStale Verdict = "stale"
	// VerdictFailure means that the evidence is missing or conflicts, or that
	// Reap could not end the tree. Reap signals nothing on such evidence, and
	// keeps the receipt.
	VerdictFailure Verdict = "failure"
)

// Finding is the verdict on one receipt. Two kinds of failure have no receipt:
// a process that carries the state folder's marker and lacks one, and a process
// list that could not be read.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	// PID is the tree's leader, or the process that has no receipt. It is 0 if
	// not known, and for display: the number may be another process's by now.
	PID int `json:"pid,omitzero"`
	// Command is the program's file name. It may hold any characters.
	Command string `json:"command,omitzero"`
	// Label is the [Options.Label] that the tree was started with.
	Label string `json:"label,omitzero"`
	// Started is when the tree was started.
	Started time.Time `json:"started,omitzero"`
	// OwnerPID is the process that started it: the keeper, if it had one.
	OwnerPID int `json:"ownerPid,omitzero"`
	// Ending says that the owner is a keeper whose host has exited, so that the
	// tree is being ended. On Linux it also says that the host or the owner was
	// killed and has yet to exit. The verdict is then [VerdictOwned].
	Ending bool `json:"ending,omitzero"`
	// Receipt is the receipt's absolute path, or empty if there is none.
	Receipt string `json:"receipt,omitzero"`
	// Diagnostic gives the reason for the verdict in one line, for people.
	Diagnostic string `json:"diagnostic"`
	// Marked lists the processes that carried the tree's marker when it was judged.
	Marked []int `json:"marked,omitempty"`
	// Processes and MemoryBytes are the tree's running processes and their memory,
	// counted as for [Limits]. Only Inspect sets them. They are 0 on Windows, and
	// for a tree that cannot be seen.
	Processes   int   `json:"processes,omitzero"`
	MemoryBytes int64 `json:"memoryBytes,omitzero"`
	// Report says what Reap did to the tree. It is nil from Inspect, and for a
	// tree that was left alone. An orphan's exit status is never known. If
	// its Unverified is set, a process of the tree may be left, whatever the verdict.
	Report *Report `json:"report,omitempty"`
	// Removed says that Reap has removed the receipt.
	Removed bool `json:"removed,omitzero"`
}

// ReapOptions tune [Reap]. The zero value, like a nil *ReapOptions, is safe.
type ReapOptions struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	// Label, if not empty, leaves out the receipts that have another
	// [Options.Label]. Failures whose label cannot be known are still reported.
	Label string

	// Wait makes Reap wait for each tree that has [Finding.Ending] set. If its
	// owner exits and leaves it, Reap ends the tree.
	Wait bool

	// WaitOwned is Wait for every tree that is owned when Reap first looks, even
	// by a live host, or by the caller. It is meant for use with a Label.
	WaitOwned bool

	// TermGrace is how long all trees together have between TERM and KILL.
	// Zero means 5 s; negative means no wait.
	TermGrace time.Duration

	// KillWait is how long to wait after KILL before reporting what remains.
	// Zero or negative means 5 s.
	KillWait time.Duration

	// Logger gets a warning for each KILL and for all that could not be
	// ended. Nil is silent.
	Logger *slog.Logger
}

// Inspect judges every receipt in the state folder dir, from the live processes.
// It signals, creates and removes nothing, and of opts it uses only Label.
//
// Findings come oldest first. A folder that does not exist has no receipts. A
// bad receipt is a finding with [VerdictFailure]; the error is only for a
// folder that cannot be read, or a ctx that has ended.
func Inspect(ctx context.Context, dir string, opts *ReapOptions) ([]Finding, error) {
	j := newJudge(native, dir)
	if opts != nil {
		j.label = opts.Label
	}
	findings, err := j.inspect(ctx)
	if err != nil {
		return nil, fmt.Errorf("inspect state folder %q: %w", dir, err)
	}
	return findings, nil
}

// Reap is [Inspect], after which it ends all orphans and survivors at once, by
// the ladder of [Process.Stop], and removes their receipts. It signals processes
// one by one, by identity, and never a group. It is safe beside other reapers
// and beside hosts that are starting and stopping trees. A tree that the caller
// itself runs in is a failure, and is left alone.
//
// If ctx ends before the verdicts are in, Reap returns its error and has changed
// nothing. If it ends later, KILL comes at once and that is no error. If it ends
// during the wait that opts asks for, Reap returns the findings so far with its
// error. A tree that its owner ends during the wait has no finding.
func Reap(ctx context.Context, dir string, opts *ReapOptions) ([]Finding, error) {
	findings, err := newJudge(native, dir).reapAndWait(ctx, opts)
	if err != nil {
		return findings, fmt.Errorf("reap state folder %q: %w", dir, err)
	}
	return findings, nil
}

func (j *judge) inspect(ctx context.Context) ([]Finding, error) {
	judged, err := j.judgeAll(ctx)
	j.measure(judged)
	return findingsOf(judged), err
}

// reap judges every receipt once, and ends what is abandoned.
func (j *judge) reap(ctx context.Context, opts *ReapOptions) ([]judgedReceipt, error) {
	ladder := Options{TermGrace: opts.TermGrace, KillWait: opts.KillWait, Logger: opts.Logger}
	unlock, err := receipt.LockFolder(ctx, filepath.Join(j.dir, receipt.Folder))
	if err != nil {
		return nil, err
	}
	defer unlock()
	judged, err := j.judgeAll(ctx)
	if err != nil {
		return nil, err
	}
	// Ladders that start together share their deadline and their scans.
	var ladders sync.WaitGroup
	for i := range judged {
		if d := &judged[i]; d.Verdict == VerdictOrphan || d.Verdict == VerdictStale {
			ladders.Go(func() {
				if err := j.end(d, ladder.withDefaults(), ctx.Done()); err != nil {
					d.Verdict, d.Diagnostic = VerdictFailure, err.Error()
				}
			})
		}
	}
	ladders.Wait()
	// One at a time: each removal takes a thread, and they queue for the folder.
	for i := range judged {
		if d := &judged[i]; d.Verdict == VerdictOrphan || d.Verdict == VerdictStale {
			d.removeReceipt()
		}
	}
	j.removeOldDrafts()
	return judged, nil
}

// end runs the ladder over d's tree. It returns nil if the receipt may go.
func (j *judge) end(d *judgedReceipt, opts Options, hurried <-chan struct{}) error {
	var leader proc.Handle
	if d.Verdict == VerdictOrphan {
		var err error
		if _, leader, err = j.sys.Find(d.data.Leader); err != nil {
			return err
		}
		if leader == nil {
			d.Verdict, d.Diagnostic = VerdictStale, fmt.Sprintf("process %d exited while it was being judged", d.PID)
		}
	}
	opts.KeepSurvivors = d.data.KeepSurvivors
	t := j.sys.orphanTree(d.data.Marker, 0, leader, opts)
	t.report.PID = d.PID
	if d.data.Namespace == "" && j.here.Namespace != "" && !j.knowsBoot(d.data) {
		t.report.Unverified = "the receipt does not say which PID namespace the tree was in"
	}
	report := t.end(hurried)
	d.Report = &report
	if !t.clean(report) {
		return report.err()
	}
	if report.Unverified != "" {
		d.Diagnostic += fmt.Sprintf("; %v: %s", ErrUnverified, report.Unverified)
	}
	return nil
}

func (d *judgedReceipt) removeReceipt() {
	if err := confine.RemoveTemp(d.data.TempDir, d.data.Marker); err != nil {
		d.Verdict, d.Diagnostic = VerdictFailure, fmt.Sprintf("nothing is left running, but %v", err)
		return
	}
	if err := os.Remove(d.Receipt); err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.Verdict, d.Diagnostic = VerdictFailure, fmt.Sprintf("nothing is left running, but the receipt cannot be removed: %v", proc.Cause(err))
		return
	}
	d.Removed = true
}

// removeOldDrafts removes what a host that died in the middle of a write left.
// A draft in use is a fraction of a second old.
func (j *judge) removeOldDrafts() {
	for _, entry := range j.entries {
		if !strings.HasSuffix(entry.Name(), receipt.Ext+receipt.DraftExt) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			os.Remove(filepath.Join(j.dir, receipt.Folder, entry.Name()))
		}
	}
}

// findingsOf never returns nil, so that no findings are [] in JSON.
func findingsOf(judged []judgedReceipt) []Finding {
	findings := make([]Finding, len(judged))
	for i, d := range judged {
		findings[i] = d.Finding
	}
	return findings
}
