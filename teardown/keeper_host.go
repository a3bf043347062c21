//go:build linux || darwin

package teardown

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"github.com/acpdrive/acpdrive/teardown/internal/scan"
)

// keeperClient is the host's side of a tree that has a keeper.
type keeperClient struct {
	sys      *system
	opts     Options
	marker   proc.Marker
	hangup   func() // runs once; may be nil
	keeper   *proc.Guard
	socket   *os.File
	events   *json.Decoder
	hurried  chan struct{}
	reaped   chan struct{} // closed when the keeper has been
	notifier *signalNotifier

	mu       sync.Mutex
	watchdog *time.Timer
	deadline time.Time
	over     bool
}

func (s *system) startKept(l proc.Spec, m proc.Marker, hangup func(), opts Options, a *account) (*Process, error) {
	path, err := keeperPath(opts.KeeperPath)
	if err != nil {
		return nil, err
	}
	if opts.StateDir != "" {
		if opts.StateDir, err = filepath.Abs(opts.StateDir); err != nil {
			return nil, err
		}
	}
	k := &keeperClient{sys: s, opts: opts, marker: m, hurried: make(chan struct{}), notifier: a.signals()}
	var exitGrace time.Duration
	if hangup != nil {
		k.hangup, exitGrace = sync.OnceFunc(hangup), max(opts.ExitGrace, 0)
	}
	if err := k.spawn(path, l); err != nil {
		return nil, fmt.Errorf("keeper %q: %w", path, err)
	}
	job := k.jobFor(l, a.limits)
	leader, early, err := k.handOver(job)
	if err != nil {
		k.kill()
		k.reapKeeper()
		if e, refused := errors.AsType[*keeperError](err); refused {
			return nil, e.refusalOf(job, path)
		}
		// It may have got as far as starting the leader, which only a sweep finds.
		close(k.hurried)
		k.opts.KeepSurvivors = false
		t := k.takeOver(k.keeper.ID.Start, nil)
		report := t.end(k.hurried)
		if t.clean(report) {
			receipt.Remove(opts.StateDir, m)
		}
		return nil, errors.Join(fmt.Errorf("keeper %q did not answer; its main must call teardown.KeeperMain first: %w", path, err), report.err())
	}

	p := newProcess(leader.PID, newTempFolder(l, m, opts))
	p.begin = sync.OnceFunc(func() {
		k.order(orderStop, exitGrace, max(opts.TermGrace, 0), opts.KillWait)
	})
	p.hurry = sync.OnceFunc(func() {
		close(k.hurried)
		k.order(orderHurry, opts.KillWait)
	})
	a.watch(p, meter.Config{Leader: leader, Keeper: k.keeper.ID, Marker: m})
	go k.follow(p, leader, early)
	return p, nil
}

func keeperPath(named string) (string, error) {
	if named != "" {
		path, err := lookPath(named)
		if err != nil {
			return "", fmt.Errorf("keeper %q: %w", named, err)
		}
		return path, nil
	}
	if !canKeep.Load() {
		return "", errors.New("a keeper was asked for, but this program does not call teardown.KeeperMain: call it first in main, or set Options.KeeperPath")
	}
	return selfPath()
}

func (k *keeperClient) spawn(path string, l proc.Spec) error {
	extra, err := exportAttr(l.Attr)
	if err != nil {
		return proc.Explain(err)
	}
	defer extra.Close()
	ours, theirs, err := socketPair()
	if err != nil {
		return proc.Explain(err)
	}
	defer theirs.Close()
	g, err := k.sys.Spawn(proc.Spec{
		Path: path,
		Argv: []string{keeperName},
		// The first entry for a key wins. The keeper inherits the markers of
		// outer trees and not the leader's, so that only outer sweeps end it.
		Env:   append([]string{keeperEnv + "=1", "GOMAXPROCS=1"}, os.Environ()...),
		Files: []*os.File{nil, nil, nil, theirs, l.Files[0], l.Files[1], l.Files[2], extra},
		Attr:  keeperAttr(),
	})
	if err != nil {
		ours.Close()
		return err
	}
	k.keeper, k.socket, k.events = g, ours, json.NewDecoder(ours)
	k.reaped = make(chan struct{})
	k.sys.AddLeader(k.keeper)
	return nil
}

// socketPair returns two ends, of which the first is in Go's poller.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := socketPairCloexec()
	if err != nil {
		return nil, nil, err
	}
	_ = syscall.SetNonblock(fds[0], true) // cannot fail on a new socket
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "host"), nil
}

func (k *keeperClient) jobFor(l proc.Spec, limits Limits) keeperJob {
	job := keeperJob{
		Version: keeperVersionPlain,
		Path:    []byte(l.Path), Dir: []byte(l.Dir), StateDir: []byte(k.opts.StateDir),
		Argv: convertAll[[]byte](l.Argv), Env: convertAll[[]byte](l.Env), Attr: l.Attr,
		Marker: k.marker, Hangup: k.hangup != nil, Linger: l.Linger, KeepSurvivors: k.opts.KeepSurvivors,
		ExitGrace: k.opts.ExitGrace, TermGrace: k.opts.TermGrace, KillWait: k.opts.KillWait,
		Rules: l.Rules, TempDir: []byte(l.TempDir),
	}
	if l.Rules != nil {
		job.Needs = append(job.Needs, featureConfine)
	}
	if limits != (Limits{}) {
		job.Needs = append(job.Needs, featureLimits)
	}
	if k.opts.StateDir != "" {
		self, _ := receipt.Self() // the keeper meets the same error, and reports it
		if job.Host, job.Label = self.ID, k.opts.Label; job.Label != "" {
			job.Needs = append(job.Needs, featureLabel)
		}
	}
	if job.Needs != nil {
		job.Version = keeperVersion
	}
	return job
}

// askKeeper runs the keeper that opts names, which starts nothing. It returns nil
// if the keeper has the feature, and a *keeperLacksError if it has not.
func (s *system) askKeeper(opts Options, feature keeperFeature) error {
	path, err := keeperPath(opts.KeeperPath)
	if err != nil {
		return err
	}
	k := &keeperClient{sys: s, opts: opts}
	job := keeperJob{Version: keeperVersion, Attr: new(syscall.SysProcAttr), Needs: []keeperFeature{feature}, Dry: true}
	if err := k.spawn(path, proc.Spec{Files: make([]*os.File, 3), Attr: job.Attr}); err != nil {
		return fmt.Errorf("keeper %q: %w", path, err)
	}
	_, _, err = k.handOver(job)
	k.kill()
	k.reapKeeper()
	if e, refused := errors.AsType[*keeperError](err); refused {
		return e.refusalOf(job, path)
	} else if err != nil {
		return fmt.Errorf("keeper %q did not answer: %w", path, err)
	}
	return nil
}

// handOver sends the keeper its job. A leader that exits at once may be swept
// before we hear of its start; early holds those events.
func (k *keeperClient) handOver(job keeperJob) (leader proc.Identity, early []keeperEvent, err error) {
	_ = k.socket.SetDeadline(time.Now().Add(k.sys.Timeout))
	defer func() { _ = k.socket.SetDeadline(time.Time{}) }()
	answered := make(chan struct{})
	defer close(answered)
	go k.keepAwake(answered)
	err = json.NewEncoder(k.socket).Encode(job)
	for err == nil {
		var e keeperEvent
		switch err = k.events.Decode(&e); {
		case e.Failed != nil:
			err = e.Failed
		case e.Started != nil:
			return *e.Started, early, nil
		default:
			early = append(early, e)
		}
	}
	return proc.Identity{}, nil, proc.Cause(err)
}

// order sends o, and gives the keeper the sum of waits plus Timeout to carry it
// out. A keeper that takes longer is killed, and the host takes over. The write
// cannot block: there are at most two orders, and they fit the socket's buffer.
func (k *keeperClient) order(o keeperOrder, waits ...time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.over {
		return
	}
	_ = json.NewEncoder(k.socket).Encode(o) // follow notices a dead keeper
	if k.watchdog == nil {
		_ = k.keeper.Signal(proc.Cont)
		go k.keepAwake(k.reaped)
	}
	deadline := time.Now().Add(k.sys.Timeout)
	for _, wait := range waits {
		deadline = deadline.Add(wait)
	}
	if k.watchdog != nil {
		if deadline.After(k.deadline) {
			return
		}
		k.watchdog.Stop()
	}
	k.deadline = deadline
	k.watchdog = time.AfterFunc(time.Until(deadline), func() {
		k.kill()
		_ = k.socket.SetReadDeadline(time.Now().Add(k.opts.KillWait))
	})
}

// keepAwake continues the keeper again and again while we wait for it. The tree
// can stop it at any time, and to kill it then would lose the orphans that it holds.
func (k *keeperClient) keepAwake(until <-chan struct{}) {
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-until:
			return
		case <-tick:
			_ = k.keeper.Signal(proc.Cont)
		}
	}
}

// kill ends the keeper, which is alone in its group.
func (k *keeperClient) kill() { _, _ = k.keeper.SignalGroup(proc.Kill) }

// follow acts on the keeper's events until the tree is gone.
func (k *keeperClient) follow(p *Process, leader proc.Identity, early []keeperEvent) {
	var report *Report
	groupSignals := 0
	for report == nil {
		var e keeperEvent
		if len(early) > 0 {
			e, early = early[0], early[1:]
		} else if k.events.Decode(&e) != nil {
			break
		}
		switch report = e.Report; {
		case e.Hangup && k.hangup != nil:
			go recovery.Call(k.opts.Logger, "Hangup", k.hangup)
		case e.Signal != nil:
			if e.Signal.Group {
				groupSignals++
			}
			k.notifier.notify(&k.opts, *e.Signal)
		case e.Exited != nil && !isClosed(p.exited):
			p.setExited(*e.Exited)
		}
	}
	if report == nil {
		k.kill()
	}
	k.reapKeeper()
	if report != nil {
		k.notifier.wait()
		if report.Evidence == EvidenceNone && report.err() == nil && !k.opts.KeepSurvivors {
			report.Unverified = "the keeper could not search for survivors" // the first release's gives no cause
		}
		p.account.swept(report)
		k.opts.warn(*report)
		p.finish(*report, proc.Totals{})
		return
	}

	stopWatching := k.watchOrphan(p, leader)
	_, h, err := k.sys.Find(leader)
	t := k.takeOver(leader.Start, h)
	t.report.PID = leader.PID
	t.report.Unverified = fmt.Sprintf("the keeper died (process %d), and a scan can miss what it held", k.keeper.ID.PID)
	t.account = p.account
	r := t.end(k.hurried)
	p.account.swept(&r)
	stopWatching()
	if err != nil && !isClosed(p.exited) {
		lost := Survivor{PID: leader.PID, Problem: err.Error()}
		k.opts.warn(Report{Remaining: []Survivor{lost}})
		r.EndedBy, r.Evidence, r.Remaining = "", EvidenceNone, append(r.Remaining, lost)
	}
	if p.temp.remove() && t.clean(r) {
		receipt.Remove(k.opts.StateDir, k.marker)
	}
	r.GroupSignals = groupSignals
	p.finish(r, proc.Totals{})
}

// reapKeeper reaps a keeper that has sent its last message or was killed.
func (k *keeperClient) reapKeeper() {
	k.mu.Lock()
	k.over = true
	if k.watchdog != nil {
		k.watchdog.Stop()
	}
	k.mu.Unlock()
	k.socket.Close()
	go func() {
		defer close(k.reaped)
		k.keeper.AwaitExit()
		k.keeper.Release()
		k.sys.RemoveLeader(k.keeper)
	}()
	select {
	case <-k.reaped:
	case <-time.After(k.opts.KillWait):
		k.kill()
	}
}

// takeOver returns the tree, for the host to end in place of a dead keeper.
func (k *keeperClient) takeOver(since uint64, leader proc.Handle) *tree {
	t := k.sys.orphanTree(k.marker, since, leader, k.opts)
	t.hangup, t.notifier = k.hangup, k.notifier
	return t
}

// watchOrphan closes p.exited once a leader that lost its keeper has exited.
// Its status went to whoever adopted it. stop takes one last look.
func (k *keeperClient) watchOrphan(p *Process, leader proc.Identity) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for last := false; !isClosed(p.exited); {
			if now, err := k.sys.LookFor(leader); err == nil && now != scan.Present {
				p.setExited(unknownExit)
			}
			if last {
				return
			}
			select {
			case <-quit:
				last = true
			case <-time.After(proc.LastPoll):
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}
