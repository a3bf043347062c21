package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Process is a running tree: a leader and all that it starts. Its methods are
// safe for concurrent use.
type Process struct {
	pid    int
	begin  func() // starts the ladder; idempotent, and never blocks
	hurry  func() // skips its remaining waits; likewise
	exited chan struct{}
	status ExitStatus // set before exited closes
	done   chan struct{}
	report Report // set before done closes
}

// Start starts cmd as the leader of a new session. A nil opts means the
// defaults. After an error nothing is left running.
//
// The error names the cause, and matches it with errors.Is: exec.ErrNotFound,
// fs.ErrNotExist, fs.ErrPermission or a syscall.Errno.
//
// Nothing else in the host may wait for the process.
func Start(cmd Command, opts *Options) (*Process, error) {
	p, err := native.start(cmd, opts.withDefaults())
	if err != nil {
		return nil, fmt.Errorf("start %q: %w", cmd.Path, err)
	}
	return p, nil
}

func (s *system) start(cmd Command, opts Options) (*Process, error) {
	folder := opts.StateDir
	if opts.KeepSurvivors {
		folder = "" // what is kept outlives the receipt, and is not the folder's stray
	}
	m, err := newMarker(folder)
	if err != nil {
		return nil, err
	}
	l, err := cmd.prepare(m)
	if err != nil {
		return nil, err
	}
	if opts.Keeper || opts.KeeperPath != "" {
		return s.startKept(l, m, cmd.Hangup, opts)
	}
	p, _, err := s.startChild(l, m, cmd.Hangup, opts, nil)
	return p, err
}

// startChild starts the leader as our own child. contain, if not nil, makes
// the tree's container.
func (s *system) startChild(l launch, m marker, hangup func(), opts Options, contain func(*guard) container) (*Process, identity, error) {
	rec, err := openReceipt(m, l.path, opts)
	if err != nil {
		return nil, identity{}, err
	}
	l.keepSurvivors = opts.KeepSurvivors
	c, err := s.spawn(l)
	if err != nil {
		rec.close(true)
		return nil, identity{}, err
	}
	g := newGuard(c)
	s.addLeader(g)
	recordErr := rec.record(g.id)

	p := newProcess(g.id.PID)
	t := &tree{sys: s, opts: opts, marker: m, since: g.id.Start, leader: g, exited: p.exited, hangup: hangup}
	if t.container, _ = c.(container); contain != nil {
		t.container = contain(g)
	}
	hurried := make(chan struct{})
	p.hurry = sync.OnceFunc(func() { close(hurried) })
	p.begin = sync.OnceFunc(func() { go p.tearDown(t, rec, hurried) })
	linger := l.linger // the goroutine must not keep all of l alive
	go func() {
		p.setExited(g.awaitExit())
		if !linger {
			p.begin()
		}
	}()

	if recordErr != nil {
		p.hurry()
		_, err := p.Stop(context.Background())
		return nil, identity{}, errors.Join(recordErr, err)
	}
	return p, g.id, nil
}

func newProcess(pid int) *Process {
	return &Process{pid: pid, exited: make(chan struct{}), done: make(chan struct{})}
}

// tearDown runs the ladder over a tree whose leader is our child.
func (p *Process) tearDown(t *tree, rec *receipt, hurried <-chan struct{}) {
	report := t.end(hurried)
	rec.close(t.clean(report))
	ended := report.EndedBy != ""
	if !ended {
		p.finish(report) // the leader is still reaped, whenever it does exit
	}
	<-p.exited
	t.leader.release()
	t.sys.removeLeader(t.leader)
	if ended {
		p.finish(report)
	}
}

func (p *Process) setExited(status ExitStatus) {
	p.status = status
	close(p.exited)
}

func (p *Process) finish(report Report) {
	report.PID, report.Exit = p.pid, p.ExitStatus()
	p.report = report
	close(p.done)
}

// PID returns the leader's PID, never a keeper's. It is for display: once the
// leader has exited, the number may be another process's.
func (p *Process) PID() int { return p.pid }

// Exited is closed as soon as the leader has exited, before the sweep. It
// stays open past Done only if the leader could not be ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitStatus returns how the leader ended. Until Exited is closed, its Code is -1.
func (p *Process) ExitStatus() ExitStatus {
	if isClosed(p.exited) {
		return p.status
	}
	return unknownExit
}

// Done is closed when teardown is over; Stop then returns at once. Every exit
// of the leader ends in a teardown, even if nobody calls Stop, unless
// Command.Linger is set.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop ends the tree: Hangup, ExitGrace, TERM and CONT, TermGrace, KILL. Each
// wait ends as soon as there is nothing to wait for. Every call returns the
// same report, and only the first starts anything.
//
// When the ctx of any call ends, the remaining waits are skipped and KILL
// comes at once. Stop still sweeps, which takes up to KillWait. A scan or a
// keeper that hangs adds a bounded wait.
//
// The error is non-nil only if something could not be ended, and then matches
// [ErrStillRunning]. Neither an ended ctx nor an exit status is an error.
func (p *Process) Stop(ctx context.Context) (Report, error) {
	reports, err := StopAll(ctx, p)
	return reports[0], err
}

// StopAll is Stop for many processes at once: it takes one grace, not one for
// each. The reports are in the order of ps, and the errors are joined.
func StopAll(ctx context.Context, ps ...*Process) ([]Report, error) {
	hurry := func() {
		for _, p := range ps {
			p.hurry()
		}
	}
	if ctx.Err() != nil {
		hurry()
	}
	defer context.AfterFunc(ctx, hurry)()
	for _, p := range ps {
		p.begin()
	}
	reports, errs := make([]Report, len(ps)), make([]error, len(ps))
	for i, p := range ps {
		<-p.done
		r := p.report
		r.Swept, r.Remaining = slices.Clone(r.Swept), slices.Clone(r.Remaining)
		reports[i], errs[i] = r, r.err()
	}
	return reports, errors.Join(errs...)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
