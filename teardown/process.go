package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/teardown/internal/confine"
	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"github.com/acpdrive/acpdrive/teardown/internal/scan"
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
	report *Report // set before done closes

	account *account // nil in a keeper

	temp        tempFolder  // not written once done is closed
	confinement Confinement // as Process.Confinement returns it
	confined    *Confined   // nil if there is no rule
}

// Start starts cmd as the leader of a new session. A nil opts means the
// defaults. After an error nothing is left running.
//
// The error names the cause, and matches it with errors.Is: exec.ErrNotFound,
// fs.ErrNotExist, fs.ErrPermission, [ErrCannotConfine] or a syscall.Errno.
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
	if err := checkLabel(opts.Label); err != nil {
		return nil, err
	}
	folder := opts.StateDir
	if opts.KeepSurvivors {
		folder = "" // kept survivors outlive the receipt, and Reap must not report them
	}
	m, err := receipt.NewMarker(folder)
	if err != nil {
		return nil, err
	}
	l, err := cmd.prepare(m)
	if err != nil {
		return nil, err
	}
	a, err := s.openAccount(cmd, &l, &opts)
	if err != nil {
		return nil, err
	}
	hangup := a.beforeHangup(cmd.Hangup)
	p, err := s.startConfined(cmd.Confine, l, m, opts, func(l proc.Spec) (*Process, error) {
		if opts.Keeper || opts.KeeperPath != "" {
			return s.startKept(l, m, hangup, opts, a)
		}
		p, _, err := s.startChild(l, m, hangup, opts, a, nil)
		return p, err
	})
	return p, a.started(err)
}

// startChild starts the leader as our own child. contain, if not nil, makes
// the tree's container.
func (s *system) startChild(l proc.Spec, m proc.Marker, hangup func(), opts Options, a *account, contain func(*proc.Guard) proc.Container) (*Process, proc.Identity, error) {
	l.KeepSurvivors = opts.KeepSurvivors
	rec, err := receipt.Create(opts.StateDir, m, l, opts.Label, s.host)
	if err != nil {
		return nil, proc.Identity{}, err
	}
	if err := confine.MakeTemp(l.TempDir, l.Attr); err != nil { // after the receipt that names it
		rec.Close(true)
		return nil, proc.Identity{}, err
	}
	temp := newTempFolder(l, m, opts)
	g, err := s.Spawn(l)
	if err != nil {
		rec.Close(temp.remove())
		return nil, proc.Identity{}, err
	}
	s.AddLeader(g)
	recordErr := rec.Record(g.ID)

	p := newProcess(g.ID.PID, temp)
	container, proof := g.Container(), EvidenceJob
	if contain != nil {
		container, proof = contain(g), EvidenceKeeper
	}
	hurried := make(chan struct{})
	p.hurry = sync.OnceFunc(func() { close(hurried) })
	p.begin = sync.OnceFunc(func() { // an idle tree does not pay for the ladder's state
		go p.tearDown(&tree{
			sys: s, opts: opts, marker: m, since: g.ID.Start, container: container, proof: proof,
			leader: g, exited: p.exited, hangup: hangup, account: a, notifier: a.signals(),
			report: Report{PID: g.ID.PID, Degraded: slices.Concat(g.Degraded, rec.Degraded())},
		}, rec, hurried)
	})
	a.watch(p, meter.Config{Leader: g.ID, Marker: m, Container: g.Container()})
	linger := l.Linger // the goroutine must not keep all of l alive
	go func() {
		p.setExited(ExitStatus(g.AwaitExit()))
		if !linger {
			p.begin()
		}
	}()

	if recordErr != nil {
		p.hurry()
		_, err := p.Stop(context.Background())
		return nil, proc.Identity{}, errors.Join(recordErr, err)
	}
	return p, g.ID, nil
}

func newProcess(pid int, temp tempFolder) *Process {
	return &Process{pid: pid, temp: temp, exited: make(chan struct{}), done: make(chan struct{})}
}

// tearDown runs the ladder over a tree whose leader is our child.
func (p *Process) tearDown(t *tree, rec *receipt.File, hurried <-chan struct{}) {
	report := t.end(hurried)
	p.account.swept(&report)
	rec.Close(p.temp.remove() && t.clean(report))
	ended := report.EndedBy != ""
	if !ended {
		p.finish(report, proc.Totals{}) // the leader is still reaped, whenever it does exit
	}
	<-p.exited
	t.leader.Release()
	t.sys.RemoveLeader(t.leader)
	if ended {
		p.finish(report, t.leader.Totals())
	}
}

func (p *Process) setExited(status ExitStatus) {
	p.status = status
	p.account.leaderExited(status)
	close(p.exited)
}

func (p *Process) finish(report Report, reaped proc.Totals) {
	p.account.close(&report, reaped)
	p.temp.remove() // in case a keeper has died, or could not
	report.PID, report.Exit = p.pid, p.ExitStatus()
	p.report = &report
	close(p.done)
}

// PID returns the leader's PID, never a keeper's. It is for display: once the
// leader has exited, the number may be another process's.
func (p *Process) PID() int { return p.pid }

// Exited returns a channel that is closed as soon as the leader has exited,
// which is before the sweep. If the leader could not be ended, the channel is
// still open when Done is closed.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitStatus returns how the leader ended. Until Exited is closed, its Code is -1.
func (p *Process) ExitStatus() ExitStatus {
	if isClosed(p.exited) {
		return p.status
	}
	return unknownExit
}

// Done returns a channel that is closed when teardown is over. Stop then
// returns at once. Teardown starts when the leader exits, even if nobody calls
// Stop, unless Command.Linger is set.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop ends the tree, in three steps:
//
//  1. It calls Command.Hangup and waits up to ExitGrace for the leader.
//  2. It sends TERM and CONT and waits up to TermGrace for the whole tree.
//  3. It sends KILL and waits up to KillWait.
//
// Stop may be called more than once. Every call returns the same report.
//
// When the ctx of any call ends, the remaining waits are skipped and KILL
// comes at once. Stop still sweeps, which takes up to KillWait. A scan or a
// keeper that hangs adds a bounded wait.
//
// A nil error means that Stop searched and found nothing left, unless
// KeepSurvivors turned the search off. The error matches [ErrStillRunning] if a
// process could not be ended, and [ErrUnverified] if the search was incomplete.
// It may match both. Neither an ended ctx nor an exit status is an error.
func (p *Process) Stop(ctx context.Context) (Report, error) {
	reports, err := StopAll(ctx, p)
	return reports[0], err
}

// StopAll is Stop for many processes at once: their waits run side by
// side. The reports are in the order of ps, and the errors are joined.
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
		p.account.stopAsked()
		p.begin()
	}
	reports, errs := make([]Report, len(ps)), make([]error, len(ps))
	for i, p := range ps {
		<-p.done
		r := *p.report
		r.Swept, r.Remaining, r.Degraded = slices.Clone(r.Swept), slices.Clone(r.Remaining), slices.Clone(r.Degraded)
		r.Confined, r.LimitKills = p.Confined(), slices.Clone(r.LimitKills)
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

// system is a kernel and the state that all trees on it share. Tests make one
// for each kernel into which they inject faults.
type system struct {
	*scan.Scanner
	sampler     *meter.Sampler // always on the real kernel: it must not use up a test's faults
	host        proc.Identity  // in a keeper, the process that started it
	landlockABI func() (int, error)
	ladders     atomic.Int64 // how many are running
}

var native = newSystem(proc.Native())

func newSystem(k proc.Kernel) *system {
	return &system{Scanner: scan.New(k), sampler: meter.New(proc.Native(), proc.NativeGauge{}), landlockABI: landlock.ABI}
}
