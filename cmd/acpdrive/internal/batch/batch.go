package batch

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// A Batch is a task file and its results file, which it holds until Close.
type Batch struct {
	// Pending are the tasks that have no "ok" yet, in the file's order.
	Pending []Task
	// Skipped counts the others.
	Skipped int
	// Warnings are for the user to see.
	Warnings []string

	journal *journal
}

// Open reads and checks both files. The results file is created if need be, and
// loses a last line that was cut short. If either file is refused, neither has
// been touched. A task's directory is taken from dir unless it is absolute.
func Open(tasksPath, resultsPath, dir string) (*Batch, error) {
	tasks, ignored, err := readTasks(tasksPath, dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(resultsPath); err != nil {
		if err := checkDirs(tasksPath, tasks); err != nil {
			return nil, err
		}
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: results need a regular file, which can be read again", resultsPath)
	} else if source, err := os.Stat(tasksPath); err == nil && os.SameFile(info, source) {
		return nil, fmt.Errorf("%s: results cannot go into the task file", resultsPath)
	}
	j, err := openJournal(resultsPath)
	if err != nil {
		return nil, err
	}
	b := &Batch{Pending: slices.DeleteFunc(tasks, func(t Task) bool { return j.ok[t.ID] }), journal: j}
	b.Skipped = len(tasks) - len(b.Pending)
	// The directory of a task that is done may be gone.
	if err = checkDirs(tasksPath, b.Pending); err == nil {
		err = j.mend()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if len(tasks) == 0 {
		b.Warnings = append(b.Warnings, tasksPath+" holds no tasks")
	}
	if len(ignored) > 0 {
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s: ignoring the keys %q", tasksPath, ignored[:min(len(ignored), 10)]))
	}
	if j.torn > 0 {
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s: dropped line %d, which was cut short", resultsPath, j.torn))
	}
	return b, nil
}

// Close lets another batch have the results file.
func (b *Batch) Close() error { return b.journal.file.Close() }
