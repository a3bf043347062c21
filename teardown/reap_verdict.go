package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// docket is a finding with the receipt that it rests on.
type docket struct {
	Finding
	data receiptData
}

// judge gives each receipt of a state folder its verdict, once. All that it
// knows of processes comes from sys, where tests inject faults.
type judge struct {
	sys *system
	dir string

	folder  string // the first half of this folder's markers
	entries []fs.DirEntry
	here    realm
	marked  map[marker][]int // from one pass over all processes
	lineage map[int]bool     // the PIDs through which this process would be in a tree
	blind   error            // why those two cannot be trusted
}

func newJudge(sys *system, dir string) *judge {
	return &judge{sys: sys, dir: dir}
}

// judgeAll returns a docket for each receipt, and for each process that lacks
// one. It changes nothing.
func (j *judge) judgeAll(ctx context.Context) (dockets []docket, err error) {
	if j.folder, err = folderID(j.dir); err == nil {
		j.dir, err = filepath.Abs(j.dir)
	}
	if err != nil {
		return nil, cause(err)
	}
	if info, err := os.Stat(j.dir); err == nil && !info.IsDir() {
		return nil, errors.New("not a directory") // which Windows would call not found
	}
	// Processes first, files second. A receipt is written before its tree
	// starts and removed after it ends, so a marked process that is still
	// there after its receipt was missed truly has none.
	j.blind = j.survey(ctx)
	if j.entries, err = os.ReadDir(filepath.Join(j.dir, receiptFolder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cause(err)
	}
	strays := map[int]bool{}
	for _, tree := range j.trees() {
		if ctx.Err() != nil {
			break
		}
		if d, found := j.judgeReceipt(tree); found {
			dockets = append(dockets, d)
			continue
		}
		for _, pid := range j.stillMarked(j.markerOf(tree)) {
			strays[pid] = true
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for pid := range strays {
		dockets = append(dockets, failure(pid, fmt.Sprintf("process %d carries this state folder's marker and has no receipt", pid)))
	}
	if j.blind != nil && !slices.ContainsFunc(dockets, func(d docket) bool { return d.Diagnostic == j.blind.Error() }) {
		// Silence would say that there is no stray, which nobody knows.
		dockets = append(dockets, failure(0, j.blind.Error()))
	}
	slices.SortStableFunc(dockets, func(a, b docket) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.PID, b.PID))
	})
	return dockets, nil
}

func failure(pid int, diagnostic string) docket {
	return docket{Finding: Finding{Verdict: VerdictFailure, PID: pid, Diagnostic: diagnostic}}
}

func (j *judge) markerOf(tree string) marker { return marker(j.folder + "." + tree) }

// survey finds out where we are, and which processes carry which markers.
func (j *judge) survey(ctx context.Context) error {
	self, err := thisHost()
	if err != nil {
		return err
	}
	j.here = self.realm
	if j.lineage, err = j.sys.lineage(); err != nil {
		return err
	}
	// Reading the environment of a process that is stuck in the kernel can block.
	ctx, cancel := context.WithTimeoutCause(ctx, j.sys.patience, errScanStuck)
	defer cancel()
	var marked map[marker][]int
	done := make(chan error, 1)
	go func() {
		var err error
		marked, err = j.sys.allMarkers(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		j.marked = marked
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stillMarked looks again at the processes on which the survey saw m.
func (j *judge) stillMarked(m marker) (pids []int) {
	for _, pid := range j.marked[m] {
		if markers, err := j.sys.visibleMarkers(pid); err != nil || slices.Contains(markers, m) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// trees names the receipts that exist and those that markers call for. The
// latter also make up for a listing that skips a file while it is replaced.
func (j *judge) trees() []string {
	trees := map[string]bool{}
	for _, entry := range j.entries {
		if tree, ok := strings.CutSuffix(entry.Name(), receiptExt); ok {
			trees[tree] = true
		}
	}
	for m := range j.marked {
		// Any process can set a marker, so it must not be able to spell a path.
		if folder, tree := m.split(); folder == j.folder && strings.Trim(tree, "0123456789abcdef") == "" {
			trees[tree] = true
		}
	}
	return slices.Sorted(maps.Keys(trees))
}

// judgeReceipt reports false if there is no such receipt, or none any more.
func (j *judge) judgeReceipt(tree string) (d docket, found bool) {
	// The owner can have its last word between our reading the file and our
	// looking for the owner. It replaces a receipt once and removes it once.
	for range 3 {
		var outdated bool
		if d, found, outdated = j.judgeFile(tree); !outdated {
			break
		}
	}
	return d, found
}

func (j *judge) judgeFile(tree string) (d docket, found, outdated bool) {
	d.Receipt = receiptPath(j.dir, tree)
	f, err := openReceiptFile(d.Receipt)
	if errors.Is(err, fs.ErrNotExist) {
		return d, false, false
	}
	if err != nil {
		err = fmt.Errorf("the receipt cannot be read: %w", cause(err))
	} else {
		defer f.Close()
		d.data, err = readReceipt(f, tree)
	}
	if err != nil {
		d.Verdict, d.Diagnostic, d.Marked = VerdictFailure, err.Error(), j.marked[j.markerOf(tree)]
		if len(d.Marked) > 0 {
			d.Diagnostic += fmt.Sprintf("; processes %v carry its marker", d.Marked)
		}
		return d, true, false
	}
	d.PID, d.OwnerPID, d.Command, d.Started = d.data.Leader.PID, d.data.Owner.PID, d.data.Command, d.data.Created
	d.Marked = j.marked[d.data.Marker]
	d.Verdict, d.Diagnostic = j.verdict(d.data, func() bool { return receiptHeld(f) })
	if j.isInside(d) {
		d.Verdict, d.Diagnostic = VerdictFailure, d.Diagnostic+", but this process runs inside its tree: reap it from outside"
	}
	return d, true, d.Verdict != VerdictOwned && superseded(f, d.Receipt)
}

// isInside reports whether reaping d would end this process's own ancestors, or
// the trees that it owns, which carry its markers.
func (j *judge) isInside(d docket) bool {
	if d.Verdict == VerdictOrphan && j.lineage[d.PID] {
		return true
	}
	if d.data.KeepSurvivors || d.Verdict != VerdictOrphan && d.Verdict != VerdictStale {
		return false
	}
	return slices.Contains(strings.Split(os.Getenv(markerEnv), ","), string(d.data.Marker)) ||
		slices.ContainsFunc(d.Marked, func(pid int) bool { return j.lineage[pid] })
}

// superseded reports whether path has stopped naming the open file.
func superseded(f *os.File, path string) bool {
	now, err := os.Lstat(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	read, err := f.Stat()
	return err == nil && !os.SameFile(read, now)
}

// verdict decides one valid receipt. It calls held, which asks whether the
// owner's lock is taken, after looking for the owner: a process drops its locks
// before it is seen to have exited.
func (j *judge) verdict(d receiptData, held func() bool) (Verdict, string) {
	if d.realm != j.here {
		switch {
		case held():
			return VerdictOwned, "its owner holds the receipt from another PID namespace or machine"
		case j.blind != nil:
			return VerdictFailure, j.blind.Error()
		case d.Boot != j.here.Boot:
			return VerdictStale, "it is from another boot"
		}
		return VerdictFailure, fmt.Sprintf("cannot inspect its processes: they are in another PID namespace, %q", d.Namespace)
	}
	switch owner, err := j.sys.lookFor(identity(d.Owner)); {
	case owner == present:
		return VerdictOwned, fmt.Sprintf("its owner, process %d, is alive", d.Owner.PID)
	case err != nil:
		return VerdictFailure, err.Error()
	case j.blind != nil:
		return VerdictFailure, j.blind.Error()
	case held():
		return VerdictFailure, fmt.Sprintf("evidence conflicts: its owner, process %d, is gone, yet another process holds the receipt", d.Owner.PID)
	}
	return j.verdictOnLeader(d)
}

// verdictOnLeader decides a receipt whose owner is known to be gone.
func (j *judge) verdictOnLeader(d receiptData) (Verdict, string) {
	pid := d.Leader.PID
	switch leader, err := j.sys.lookFor(identity(d.Leader)); {
	case err != nil:
		return VerdictFailure, err.Error()
	case leader == present:
		return VerdictOrphan, fmt.Sprintf("its owner, process %d, is gone", d.Owner.PID)
	case pid == 0:
		return VerdictStale, fmt.Sprintf("its owner, process %d, died during the start", d.Owner.PID)
	case leader == absent:
		return VerdictStale, fmt.Sprintf("process %d is gone", pid)
	}
	switch markers, err := j.sys.visibleMarkers(pid); {
	case err != nil:
		return VerdictFailure, err.Error()
	case slices.Contains(markers, d.Marker):
		return VerdictFailure, fmt.Sprintf("evidence conflicts: process %d is not the one recorded, yet it carries the marker", pid)
	}
	return VerdictStale, fmt.Sprintf("PID %d now belongs to another process", pid)
}
