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

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"github.com/acpdrive/acpdrive/teardown/internal/scan"
)

// judgedReceipt is a finding with the receipt that it rests on.
type judgedReceipt struct {
	Finding
	tree string
	data receipt.Data
}

// judge gives each receipt of a state folder its verdict, once. All that it
// knows of processes comes from sys, where tests inject faults.
type judge struct {
	sys   *system
	dir   string
	label string // if not empty, receipts with another are left out

	folder    string // the first half of this folder's markers
	entries   []fs.DirEntry
	here      proc.Realm
	marked    map[proc.Marker][]int // from one pass over all processes
	lineage   map[int]bool          // the PIDs through which this process would be in a tree
	surveyErr error                 // why marked and lineage cannot be trusted
}

func newJudge(sys *system, dir string) *judge {
	return &judge{sys: sys, dir: dir}
}

// judgeAll returns a result for each receipt, and for each process that lacks
// one. It changes nothing.
func (j *judge) judgeAll(ctx context.Context) (judged []judgedReceipt, err error) {
	if j.folder, err = receipt.FolderID(j.dir); err == nil {
		j.dir, err = filepath.Abs(j.dir)
	}
	if err != nil {
		return nil, proc.Cause(err)
	}
	if info, err := os.Stat(j.dir); err == nil && !info.IsDir() {
		return nil, errors.New("not a directory") // which Windows would call not found
	}
	// Read the processes first and the files second. A receipt is written before
	// its tree starts and removed after it ends. So if a marked process is seen
	// both before and after a failed look for its receipt, it has none.
	j.surveyErr = j.survey(ctx)
	if j.entries, err = os.ReadDir(filepath.Join(j.dir, receipt.Folder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, proc.Cause(err)
	}
	strays := map[int]bool{}
	for _, tree := range j.trees() {
		if ctx.Err() != nil {
			break
		}
		if d, found := j.judgeReceipt(tree); found {
			// A receipt that cannot be read may have any label.
			if j.label == "" || d.Label == j.label || d.data.Version == 0 {
				judged = append(judged, d)
			}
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
		judged = append(judged, failure(pid, fmt.Sprintf("process %d carries this state folder's marker and has no receipt", pid)))
	}
	if j.surveyErr != nil && !slices.ContainsFunc(judged, func(d judgedReceipt) bool { return d.Diagnostic == j.surveyErr.Error() }) {
		// An empty result would claim that no process lacks a receipt.
		judged = append(judged, failure(0, j.surveyErr.Error()))
	}
	slices.SortStableFunc(judged, func(a, b judgedReceipt) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.PID, b.PID))
	})
	return judged, nil
}

func failure(pid int, diagnostic string) judgedReceipt {
	return judgedReceipt{Finding: Finding{Verdict: VerdictFailure, PID: pid, Diagnostic: diagnostic}}
}

func (j *judge) markerOf(tree string) proc.Marker { return proc.Marker(j.folder + "." + tree) }

// survey finds out where we are, and which processes carry which markers.
func (j *judge) survey(ctx context.Context) error {
	self, err := receipt.Self()
	if err != nil {
		return err
	}
	j.here = self.Realm
	if j.lineage, err = j.sys.Lineage(); err != nil {
		return err
	}
	// Reading the environment of a process that is stuck in the kernel can block.
	ctx, cancel := context.WithTimeoutCause(ctx, j.sys.Timeout, scan.ErrStuck)
	defer cancel()
	var marked map[proc.Marker][]int
	done := make(chan error, 1)
	go func() {
		var err error
		marked, err = j.sys.AllMarkers(ctx)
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
func (j *judge) stillMarked(m proc.Marker) (pids []int) {
	for _, pid := range j.marked[m] {
		if markers, err := j.sys.VisibleMarkers(pid); err != nil || slices.Contains(markers, m) {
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
		if tree, ok := strings.CutSuffix(entry.Name(), receipt.Ext); ok {
			trees[tree] = true
		}
	}
	for m := range j.marked {
		// Any process can set a marker, so it must not be able to spell a path.
		if folder, tree := m.Split(); folder == j.folder && strings.Trim(tree, "0123456789abcdef") == "" {
			trees[tree] = true
		}
	}
	return slices.Sorted(maps.Keys(trees))
}

// judgeReceipt reports false if there is no such receipt, or none any more.
func (j *judge) judgeReceipt(tree string) (d judgedReceipt, found bool) {
	// The owner can change the file and exit after we have read it. It replaces a
	// receipt once and removes it once, so three tries are enough.
	for range 3 {
		var outdated bool
		if d, found, outdated = j.judgeFile(tree); !outdated {
			break
		}
	}
	return d, found
}

func (j *judge) judgeFile(tree string) (d judgedReceipt, found, outdated bool) {
	d.tree, d.Receipt = tree, receipt.Path(j.dir, tree)
	f, err := receipt.Open(d.Receipt)
	if errors.Is(err, fs.ErrNotExist) {
		return d, false, false
	}
	if err != nil {
		err = fmt.Errorf("the receipt cannot be read: %w", proc.Cause(err))
	} else {
		defer f.Close()
		d.data, err = receipt.Read(f, tree)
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
	ownerKilled := j.isKilled(d.data.Realm, d.data.Owner) // first, since it may be gone after the verdict
	d.Verdict, d.Diagnostic = j.verdict(d.data, func() bool { return receipt.Held(f) })
	switch d.Label = d.data.Label; {
	case d.Verdict != VerdictOwned:
	case ownerKilled:
		d.Ending, d.Diagnostic = true, fmt.Sprintf("its owner, process %d, was killed and has yet to exit", d.OwnerPID)
	case j.isKilled(d.data.Realm, d.data.Host) || j.hostIsGone(d.data):
		d.Ending, d.Diagnostic = true, fmt.Sprintf("its host, process %d, is gone, and its keeper is ending it", d.data.Host.PID)
	}
	if j.isInside(d) {
		d.Verdict, d.Diagnostic = VerdictFailure, d.Diagnostic+", but this process runs inside its tree: reap it from outside"
	}
	return d, true, d.Verdict != VerdictOwned && superseded(f, d.Receipt)
}

// isInside reports whether reaping d would end this process's own ancestors, or
// the trees that it owns, which carry its markers.
func (j *judge) isInside(d judgedReceipt) bool {
	if d.Verdict == VerdictOrphan && j.lineage[d.PID] {
		return true
	}
	if d.data.KeepSurvivors || d.Verdict != VerdictOrphan && d.Verdict != VerdictStale {
		return false
	}
	return slices.Contains(strings.Split(os.Getenv(proc.MarkerEnv), ","), string(d.data.Marker)) ||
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
func (j *judge) verdict(d receipt.Data, held func() bool) (Verdict, string) {
	otherBoot := d.Boot != j.here.Boot && j.knowsBoot(d)
	otherNamespace := d.Namespace != j.here.Namespace && (d.Namespace != "" || j.knowsBoot(d))
	if otherBoot || otherNamespace {
		switch {
		case held():
			return VerdictOwned, "its owner holds the receipt from another PID namespace or machine"
		case j.surveyErr != nil:
			return VerdictFailure, j.surveyErr.Error()
		case otherBoot:
			return VerdictStale, "it is from another boot"
		}
		return VerdictFailure, fmt.Sprintf("cannot inspect its processes: they are in another PID namespace, %q", d.Namespace)
	}
	switch owner, err := j.sys.LookFor(d.Owner); {
	case owner == scan.Present:
		return VerdictOwned, fmt.Sprintf("its owner, process %d, is alive", d.Owner.PID)
	case (err != nil || !j.knowsBoot(d)) && held():
		return VerdictOwned, "its owner holds the receipt"
	case err != nil:
		return VerdictFailure, err.Error()
	case j.surveyErr != nil:
		return VerdictFailure, j.surveyErr.Error()
	case held():
		return VerdictFailure, fmt.Sprintf("evidence conflicts: its owner, process %d, is gone, yet another process holds the receipt", d.Owner.PID)
	}
	return j.verdictOnLeader(d)
}

// knowsBoot reports whether it can be told if d is from this boot.
func (j *judge) knowsBoot(d receipt.Data) bool {
	return d.Boot != receipt.UnknownBoot && j.here.Boot != receipt.UnknownBoot
}

// hostIsGone reports whether d's owner is a keeper that has outlived its host.
func (j *judge) hostIsGone(d receipt.Data) bool {
	if d.Host.PID == 0 || d.Realm != j.here {
		return false
	}
	host, err := j.sys.LookFor(d.Host)
	return err == nil && host != scan.Present
}

// isKilled reports whether a process is on its way out. It counts as alive until
// the kernel has freed its memory, which for a large one takes a while.
func (j *judge) isKilled(realm proc.Realm, id proc.Identity) bool {
	if id.PID == 0 || realm != j.here {
		return false
	}
	info, err := j.sys.Inspect(id.PID)
	return err == nil && info.Killed && info.Start == id.Start
}

// verdictOnLeader decides a receipt whose owner is known to be gone.
func (j *judge) verdictOnLeader(d receipt.Data) (Verdict, string) {
	pid := d.Leader.PID
	switch leader, err := j.sys.LookFor(d.Leader); {
	case err != nil:
		return VerdictFailure, err.Error()
	case leader == scan.Present && !j.knowsBoot(d) && !slices.Contains(j.marked[d.Marker], pid):
		return VerdictFailure, fmt.Sprintf("process %d does not carry the marker, and without a boot id it may be another", pid)
	case leader == scan.Present:
		return VerdictOrphan, fmt.Sprintf("its owner, process %d, is gone", d.Owner.PID)
	case pid == 0:
		return VerdictStale, fmt.Sprintf("its owner, process %d, died during the start", d.Owner.PID)
	case leader == scan.Absent:
		return VerdictStale, fmt.Sprintf("process %d is gone", pid)
	}
	switch markers, err := j.sys.VisibleMarkers(pid); {
	case err != nil:
		return VerdictFailure, err.Error()
	case slices.Contains(markers, d.Marker):
		return VerdictFailure, fmt.Sprintf("evidence conflicts: process %d is not the one recorded, yet it carries the marker", pid)
	}
	return VerdictStale, fmt.Sprintf("PID %d now belongs to another process", pid)
}
