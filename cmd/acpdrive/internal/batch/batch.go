package batch

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
)

// A Batch is a task list and its results file, which it holds until Close.
type Batch struct {
	// Pending are the tasks that have no "ok" yet, in the list's order.
	Pending []tasklist.Task
	// Skipped counts the others.
	Skipped int
	// SkippedRefused counts those of them in which a tool call was refused.
	SkippedRefused int
	// Warnings are for the user to see.
	Warnings []string

	journal *journal
}

// Open reads and checks the results file, and takes the list over. The file is
// created if need be, and loses a last line that was cut short. If either is
// refused, the file has not been touched. With redoRefused, a task is also
// pending if a tool call was refused in its last "ok".
func Open(list *tasklist.List, resultsPath string, redoRefused bool) (*Batch, error) {
	if info, err := os.Stat(resultsPath); err != nil {
		if err := list.CheckDirs(); err != nil {
			return nil, err
		}
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: results need a regular file, which can be read again", resultsPath)
	} else if source, err := os.Stat(list.Name); err == nil && os.SameFile(info, source) {
		return nil, fmt.Errorf("%s: results cannot go into the task file", resultsPath)
	}
	j, err := openJournal(resultsPath, list.Tasks)
	if err != nil {
		return nil, err
	}
	b := &Batch{Warnings: list.Warnings, journal: j}
	var changed []string
	list.Tasks = slices.DeleteFunc(list.Tasks, func(t tasklist.Task) bool {
		done := j.done[t.ID]
		if done == nil || redoRefused && done.refused {
			return false
		}
		if b.Skipped++; done.refused {
			b.SkippedRefused++
		}
		if done.promptHash != "" && done.promptHash != t.PromptHash() {
			changed = append(changed, t.ID)
		}
		return true
	})
	b.Pending = list.Tasks
	// The directory of a task that is done may be gone.
	if err = list.CheckDirs(); err == nil {
		err = j.repair()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if len(changed) > 0 {
		b.Warnings = append(b.Warnings, fmt.Sprintf(
			"%d skipped as ok, although the prompt has changed since: %q; to run a task again, give it a new id or delete its result",
			len(changed), changed[:min(len(changed), 10)]))
	}
	if j.torn > 0 {
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s: dropped line %d, which was cut short", resultsPath, j.torn))
	}
	return b, nil
}

// Close lets another batch have the results file.
func (b *Batch) Close() error { return b.journal.file.Close() }
