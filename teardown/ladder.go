package teardown

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"
)

// Processes that are not our children are polled, at a pace that slows.
const (
	firstPoll = 200 * time.Microsecond
	lastPoll  = 10 * time.Millisecond
)

// searchTries is how often in a row a search may fail before we do without.
const searchTries = 20

// fewLadders is about how many leaders can be asked for the price of one scan.
const fewLadders = 4

// tree is the state of one ladder. Only the goroutine that calls end uses it.
type tree struct {
	sys       *system
	opts      Options
	marker    marker
	since     uint64    // nothing born before this is in the tree
	container container // nil: scan
	hangup    func()

	// The leader is our child, or an orphan held like any member, or gone.
	leader *guard
	exited <-chan struct{} // closed when leader has exited
	orphan *member

	members   map[int]*member // by PID; each alive when last asked
	leaderErr error           // why the last signal missed the leader
	searchErr error           // why the last search failed
	failures  int             // searches in a row that failed and found nothing
	futile    bool            // the platform has no TERM
	herald    herald
	report    Report
}

// member is a process of the tree other than a leader that is our child.
type member struct {
	handle
	name  string
	got   sig   // the last of TERM and KILL that reached it
	alone bool  // it was signalled by itself
	err   error // why the last signal missed it
}

func (m *member) survivor() Survivor {
	return Survivor{PID: m.identity().PID, Name: m.name, Signal: string(m.got), Problem: errorText(m.err)}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// orphanTree is a tree whose leader is not our child, so that no group is ever
// signalled. leader is verified by the caller and closed by end; it is nil if
// the leader is gone. since is the leader's identity.Start, or 0.
func (s *system) orphanTree(m marker, since uint64, leader handle, opts Options) *tree {
	t := &tree{sys: s, opts: opts, marker: m, since: since}
	if leader != nil {
		t.report.PID = leader.identity().PID
		t.orphan = &member{handle: leader}
		t.members = map[int]*member{t.report.PID: t.orphan}
	}
	return t
}

// end climbs the ladder, and skips to KILL once hurried is closed. The report
// has no exit status.
func (t *tree) end(hurried <-chan struct{}) Report {
	t.sys.ladders.Add(1)
	defer t.sys.ladders.Add(-1)
	t.report.Exit, t.report.EndedBy = unknownExit, StepNone
	if t.hangup != nil && !isClosed(hurried) && t.leaderAlive() {
		t.recordDescent()
		if t.take(StepHangup) {
			go t.hangup()
			t.awaitLeader(t.opts.ExitGrace, hurried)
		}
	}
	if isClosed(hurried) || !t.press(StepTerm, sigTerm, t.opts.TermGrace, hurried) {
		if !t.press(StepKill, sigKill, t.opts.KillWait, nil) {
			t.listRemaining()
		}
	}
	t.herald.wait()
	t.opts.warnRemaining(t.report)
	if t.searchErr != nil {
		t.opts.Logger.Warn("could not search for survivors", "pid", t.pid(), "error", t.searchErr)
	}
	return t.report
}

// recordDescent finds the leader's descendants, before its exit hides them.
func (t *tree) recordDescent() {
	if t.container != nil {
		return // it loses nothing
	}
	// Asking after one leader is quicker than a scan, but a scan is shared.
	if t.leader == nil || t.sys.ladders.Load() > fewLadders || !t.leader.childless() {
		t.search()
	}
}

// clean reports whether end left nothing for a receipt to cover.
func (t *tree) clean(r Report) bool {
	return len(r.Remaining) == 0 && (r.Evidence != EvidenceNone || t.opts.KeepSurvivors)
}

func (t *tree) pid() int {
	if t.leader != nil {
		return t.leader.id.PID
	}
	return t.report.PID
}

func (t *tree) leaderAlive() bool {
	if t.leader != nil {
		return t.leader.alive()
	}
	return t.orphan != nil && !t.orphan.gone()
}

// take reports whether the leader lives to see step, and notes it if so.
func (t *tree) take(step Step) bool {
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
			poll = time.After(lastPoll)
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

// press sends s to the whole tree, and to whatever turns up later, until the
// tree is empty, wait has passed or hurried is closed. It reports the first.
func (t *tree) press(step Step, s sig, wait time.Duration, hurried <-chan struct{}) bool {
	// Emptiness takes a search that began when all known processes were gone.
	running := t.leaderAlive()
	if t.search() && !running {
		return true
	}
	if t.take(step) && t.leader != nil {
		t.signalGroup(s)
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	var exited <-chan struct{}
	if running {
		exited = t.exited
	}
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		t.signalMembers(s)
		// With no TERM, a leader has had its chance. Its survivors have not:
		// they may be cleaning up after the same hangup.
		if t.futile && s == sigTerm && t.leaderAlive() {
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
			exited, leaderLeft, pause = nil, true, firstPoll
		case <-timeout.C:
			return false
		case <-hurried:
			return false
		}
		t.dropGone()
		// A member that outlasts KILL must not shield those not yet found.
		if leaderLeft || exited == nil && (len(t.members) == 0 || s == sigKill && pause == lastPoll) {
			if t.search() {
				return true
			}
		}
	}
}

// signalGroup sends s through the guard. A stopped process sits on TERM, so
// CONT follows.
func (t *tree) signalGroup(s sig) {
	sent, err := t.leader.signalGroup(s)
	if s != sigCont {
		t.leaderErr = err
		t.futile = errors.Is(err, errors.ErrUnsupported)
	}
	if sent == nil {
		return
	}
	if sent.Group {
		t.report.GroupSignals++
	}
	t.herald.announce(&t.opts, *sent)
	if s != sigTerm {
		return
	}
	// Many programs take a second TERM as an order to skip their cleanup. The
	// group is read now, since a member may have left it after it was found.
	for pid, m := range t.members {
		if info, err := t.sys.inspect(pid); err == nil && sent.Group && info.group == sent.PID {
			m.got = s
		}
	}
	t.signalGroup(sigCont)
}

// signalMembers sends s to each member that has not had it.
func (t *tree) signalMembers(s sig) {
	var sent []Signal
	for pid, m := range t.members {
		if m.got == s || m.gone() {
			continue
		}
		switch err := m.signal(s); {
		case err == nil:
			m.got, m.alone, m.err = s, true, nil
			sent = append(sent, Signal{PID: pid, Name: string(s)})
			if s == sigTerm && m.signal(sigCont) == nil {
				sent = append(sent, Signal{PID: pid, Name: string(sigCont)})
			}
		case errors.Is(err, errors.ErrUnsupported):
			t.futile = true
		case !errors.Is(err, syscall.ESRCH):
			m.err = err // tried again at the next poll
		}
	}
	t.herald.announce(&t.opts, sent...)
}

func (t *tree) dropGone() {
	for pid, m := range t.members {
		if m.gone() {
			t.drop(pid)
		}
	}
}

func (t *tree) drop(pid int) {
	m := t.members[pid]
	if m.alone && m != t.orphan {
		t.report.Swept = append(t.report.Swept, m.survivor())
	}
	m.close()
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
	var found []*member
	evidence := EvidenceScan
	if t.container != nil {
		found, evidence, t.searchErr = t.container.members(func(pid int) bool { return t.members[pid] != nil })
	} else {
		found, t.searchErr = t.sys.scan(query{marker: t.marker, since: t.since, leader: t.leader, known: maps.Clone(t.members)})
	}
	if t.members == nil && len(found) > 0 {
		t.members = make(map[int]*member, len(found))
	}
	for _, m := range found {
		pid := m.identity().PID
		if t.members[pid] != nil {
			t.drop(pid) // it has exited since, or its PID would not be free
		}
		t.members[pid] = m
	}
	switch {
	case errors.Is(t.searchErr, errScanStuck):
		t.failures = searchTries
	case isShortage(t.searchErr): // it may pass, so the step's own wait bounds the tries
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

// isShortage reports whether err is a lack of descriptors or memory.
func isShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// listRemaining takes a last look, reports what KILL did not end, and lets go
// of it.
func (t *tree) listRemaining() {
	running := t.leaderAlive()
	empty := t.search()
	if running && !t.leaderAlive() {
		running, empty = false, t.search()
	}
	if empty && !running {
		return
	}
	t.signalMembers(sigKill)
	t.report.Evidence = EvidenceNone
	if running {
		t.report.EndedBy = ""
	}
	if running && t.leader != nil {
		s := Survivor{PID: t.pid(), Problem: errorText(t.leaderErr)}
		if t.leaderErr == nil {
			s.Signal = string(sigKill)
		}
		t.report.Remaining = append(t.report.Remaining, s)
	}
	for _, pid := range slices.Sorted(maps.Keys(t.members)) {
		t.report.Remaining = append(t.report.Remaining, t.members[pid].survivor())
		t.members[pid].close()
	}
	if len(t.report.Remaining) == 0 && t.searchErr == nil { // the container is not empty
		t.report.Remaining = []Survivor{{Problem: "they fork and exit faster than they can be signalled"}}
	}
}

func (o *Options) warnRemaining(r Report) {
	for _, s := range r.Remaining {
		o.Logger.Warn("process could not be ended", "pid", s.PID, "name", s.Name, "problem", s.Problem)
	}
}
