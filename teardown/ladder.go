package teardown

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/scan"
)

// searchTries is how often in a row a search may fail before we do without.
const searchTries = 20

// fewLadders is about how many leaders can be asked for their children in the
// time of one scan.
const fewLadders = 4

// tree is the state of one ladder. Only the goroutine that calls end uses it.
type tree struct {
	sys       *system
	opts      Options
	marker    proc.Marker
	since     uint64         // nothing born before this is in the tree
	container proc.Container // nil: scan
	proof     Evidence       // what an empty container proves
	hangup    func()
	account   *account // or nil

	// leader is set if the leader is our child, and orphan if it is not. Neither
	// is set if the leader was already gone.
	leader *proc.Guard
	exited <-chan struct{} // closed when leader has exited
	orphan *member

	members   map[int]*member // by PID; each alive when last asked
	leaderErr error           // why the last signal missed the leader
	searchErr error           // why the last search failed
	failures  int             // searches in a row that failed and found nothing
	noTerm    bool            // the platform has no TERM
	notifier  *signalNotifier // nil: one of its own
	report    Report
}

// member is a process of the tree other than a leader that is our child.
type member struct {
	proc.Member
	last  proc.Signal // the last of TERM and KILL that reached it
	alone bool        // it was signalled by itself
	err   error       // why the last signal missed it
}

func (m *member) survivor() Survivor {
	return Survivor{PID: m.Identity().PID, Name: m.Name, Signal: string(m.last), Problem: errorText(m.err)}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// orphanTree is a tree whose leader is not our child, so that no group is ever
// signalled. leader is verified by the caller and closed by end; it is nil if
// the leader is gone. since is the leader's Identity.Start, or 0.
func (s *system) orphanTree(m proc.Marker, since uint64, leader proc.Handle, opts Options) *tree {
	t := &tree{sys: s, opts: opts, marker: m, since: since}
	if leader != nil {
		t.report.PID = leader.Identity().PID
		t.orphan = &member{Member: proc.Member{Handle: leader}}
		t.members = map[int]*member{t.report.PID: t.orphan}
	}
	return t
}

// end runs the ladder, and skips to KILL once hurried is closed. The report
// has no exit status.
func (t *tree) end(hurried <-chan struct{}) Report {
	t.sys.ladders.Add(1)
	defer t.sys.ladders.Add(-1)
	t.notifier = cmp.Or(t.notifier, new(signalNotifier))
	t.report.Exit, t.report.EndedBy = unknownExit, StepNone
	if t.hangup != nil && !isClosed(hurried) && t.leaderAlive() {
		t.recordDescent()
		if t.beginStep(StepHangup) {
			go recovery.Call(t.opts.Logger, "Hangup", t.hangup)
			t.awaitLeader(t.opts.ExitGrace, hurried)
		}
	}
	if isClosed(hurried) || !t.signalAndWait(StepTerm, proc.Term, t.opts.TermGrace, hurried) {
		if !t.signalAndWait(StepKill, proc.Kill, t.opts.KillWait, nil) {
			t.listRemaining()
		}
	}
	if t.searchErr != nil {
		t.report.addUnverified("cannot search for survivors: " + t.searchErr.Error())
	} else if t.report.Evidence == EvidenceScan {
		if err := proc.CheckVisibility(); err != nil {
			t.report.addUnverified(err.Error())
		}
	}
	t.notifier.wait()
	t.opts.warn(t.report)
	return t.report
}

// recordDescent finds the leader's descendants, before its exit hides them.
func (t *tree) recordDescent() {
	if t.container != nil {
		return // a container keeps its orphans
	}
	// Asking for one leader's children is quicker than a scan, but a scan is shared.
	if t.leader == nil || t.sys.ladders.Load() > fewLadders || !t.leader.Childless() {
		t.search()
	}
}

// clean reports whether the receipt may go, because a later Reap could find
// nothing more.
func (t *tree) clean(r Report) bool {
	return len(r.Remaining) == 0 && (r.Evidence != EvidenceNone || t.opts.KeepSurvivors)
}

func (t *tree) leaderAlive() bool {
	if t.leader != nil {
		return t.leader.Alive()
	}
	return t.orphan != nil && !t.orphan.Gone()
}

// beginStep records step in the report if the leader is alive, and reports
// whether it is.
func (t *tree) beginStep(step Step) bool {
	alive := t.leaderAlive()
	if alive {
		t.report.EndedBy = step
	}
	return alive
}

func (t *tree) awaitLeader(wait time.Duration, hurried <-chan struct{}) {
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for t.leaderAlive() {
		var poll <-chan time.Time
		if t.leader == nil {
			poll = time.After(proc.LastPoll)
		}
		select {
		case <-poll:
		case <-t.exited:
			return
		case <-timeout.C:
			return
		case <-hurried:
			return
		}
	}
}

// signalAndWait sends s to the whole tree, and to each process that is found
// later. It returns true when the tree is empty. It returns false when wait has
// passed or hurried is closed.
func (t *tree) signalAndWait(step Step, s proc.Signal, wait time.Duration, hurried <-chan struct{}) bool {
	// The tree is empty only if the search began after all known processes had exited.
	running := t.leaderAlive()
	if t.search() && !running {
		return true
	}
	if t.beginStep(step) && t.leader != nil {
		t.signalGroup(s)
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	var exited <-chan struct{}
	if running {
		exited = t.exited
	}
	for pause := proc.FirstPoll; ; pause = min(2*pause, proc.LastPoll) {
		t.signalMembers(s)
		if job, ok := t.container.(proc.Job); ok && s == proc.Kill && !t.opts.KeepSurvivors {
			_ = job.Terminate() // whatever it leaves is found and reported
		}
		// Without TERM, there is no reason to wait for a live leader. Survivors do
		// get the wait: they may be cleaning up after the same hangup.
		if t.noTerm && s == proc.Term && t.leaderAlive() {
			return false
		}
		var poll <-chan time.Time
		if exited == nil || len(t.members) > 0 {
			poll = time.After(pause)
		}
		leaderLeft := false
		select {
		case <-poll:
		case <-exited:
			exited, leaderLeft, pause = nil, true, proc.FirstPoll
		case <-timeout.C:
			return false
		case <-hurried:
			return false
		}
		t.dropGone()
		// A member that outlasts KILL must not put off the search for others.
		if leaderLeft || exited == nil && (len(t.members) == 0 || s == proc.Kill && pause == proc.LastPoll) {
			if t.search() {
				return true
			}
		}
	}
}

// signalGroup sends s through the guard. CONT follows TERM, because a stopped
// process does not act on TERM.
func (t *tree) signalGroup(s proc.Signal) {
	reach, err := t.leader.SignalGroup(s)
	if s != proc.Cont {
		t.leaderErr = err
		t.noTerm = errors.Is(err, errors.ErrUnsupported)
	}
	if reach == proc.Nobody {
		return
	}
	sent := Signal{PID: t.report.PID, Name: string(s), Group: reach == proc.WholeGroup}
	if sent.Group {
		t.report.GroupSignals++
	}
	t.notifier.notify(&t.opts, sent)
	if s != proc.Term {
		return
	}
	// Many programs take a second TERM as an order to skip their cleanup. The
	// group is read now, since a member may have left it after it was found.
	for pid, m := range t.members {
		if info, err := t.sys.Inspect(pid); err == nil && sent.Group && info.Group == sent.PID {
			m.last = s
		}
	}
	t.signalGroup(proc.Cont)
}

// signalMembers sends s to each member that has not had it.
func (t *tree) signalMembers(s proc.Signal) {
	var sent []Signal
	for pid, m := range t.members {
		if m.last == s || m.Gone() {
			continue
		}
		switch err := m.Signal(s); {
		case err == nil:
			m.last, m.alone, m.err = s, true, nil
			sent = append(sent, Signal{PID: pid, Name: string(s)})
			if s == proc.Term && m.Signal(proc.Cont) == nil {
				sent = append(sent, Signal{PID: pid, Name: string(proc.Cont)})
			}
		case errors.Is(err, errors.ErrUnsupported):
			t.noTerm = true
		case !errors.Is(err, syscall.ESRCH):
			m.err = err // tried again at the next poll
		}
	}
	t.notifier.notify(&t.opts, sent...)
}

func (t *tree) dropGone() {
	for pid, m := range t.members {
		if m.Gone() {
			t.drop(pid)
		}
	}
}

func (t *tree) drop(pid int) {
	m := t.members[pid]
	if m.alone && m != t.orphan {
		t.report.Swept = append(t.report.Swept, m.survivor())
	}
	m.Close()
	delete(t.members, pid)
}

// search adds the members not yet known. It reports whether there are none,
// known or new, and no reason to search again.
func (t *tree) search() (empty bool) {
	t.dropGone()
	t.report.Evidence = EvidenceNone
	empty = len(t.members) == 0
	if t.opts.KeepSurvivors || t.failures >= searchTries {
		return empty
	}
	var found []proc.Member
	evidence := EvidenceScan
	if t.container != nil {
		var proven bool
		found, proven, t.searchErr = t.container.Members(func(pid int) bool { return t.members[pid] != nil })
		if evidence = EvidenceNone; proven {
			evidence = t.proof
		}
	} else {
		known := make(map[int]proc.Handle, len(t.members))
		for pid, m := range t.members {
			known[pid] = m.Handle
		}
		found, t.searchErr = t.sys.Scan(scan.Query{Marker: t.marker, Since: t.since, Leader: t.leader, Known: known})
	}
	t.account.found(found)
	if t.members == nil && len(found) > 0 {
		t.members = make(map[int]*member, len(found))
	}
	for _, m := range found {
		pid := m.Identity().PID
		if t.members[pid] != nil {
			t.drop(pid) // it has exited since, or its PID would not be free
		}
		t.members[pid] = &member{Member: m}
	}
	switch {
	case t.container != nil: // it can still prove that it is empty
	case errors.Is(t.searchErr, scan.ErrStuck):
		t.failures = searchTries
	case proc.IsShortage(t.searchErr): // it may pass, so the step's own wait bounds the tries
	case t.searchErr != nil && len(found) == 0:
		t.failures++
	default:
		t.failures = 0
	}
	if !empty || len(found) > 0 || t.searchErr != nil || evidence == EvidenceNone {
		return false
	}
	t.report.Evidence = evidence
	return true
}

// listRemaining searches once more, reports what KILL did not end, and closes
// the handles.
func (t *tree) listRemaining() {
	running := t.leaderAlive()
	empty := t.search()
	if running && !t.leaderAlive() {
		running, empty = false, t.search()
	}
	if empty && !running {
		return
	}
	t.signalMembers(proc.Kill)
	t.report.Evidence = EvidenceNone
	if running {
		t.report.EndedBy = ""
	}
	if running && t.leader != nil {
		s := Survivor{PID: t.report.PID, Problem: errorText(t.leaderErr)}
		if t.leaderErr == nil {
			s.Signal = string(proc.Kill)
		}
		t.report.Remaining = append(t.report.Remaining, s)
	}
	for _, pid := range slices.Sorted(maps.Keys(t.members)) {
		t.report.Remaining = append(t.report.Remaining, t.members[pid].survivor())
		t.members[pid].Close()
	}
	switch {
	case len(t.report.Remaining) > 0:
	case t.searchErr == nil: // the container is not empty
		t.report.Remaining = []Survivor{{Problem: "they fork and exit faster than they can be signalled"}}
	case t.container != nil && t.proof == EvidenceKeeper: // it knows that it has a child
		t.report.Remaining = []Survivor{{Problem: "they could not be found"}}
	}
}
