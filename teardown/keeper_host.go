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
)

// kept is the host's side of a tree that has a keeper.
type kept struct {
	sys     *system
	opts    Options
	marker  marker
	hangup  func() // runs once; may be nil
	keeper  *guard
	socket  *os.File
	events  *json.Decoder
	hurried chan struct{}
	herald  herald

	mu       sync.Mutex
	watchdog *time.Timer
	deadline time.Time
	over     bool
}

func (s *system) startKept(l launch, m marker, hangup func(), opts Options) (*Process, error) {
	path, err := keeperPath(opts.KeeperPath)
	if err != nil {
		return nil, err
	}
	if opts.StateDir != "" {
		if opts.StateDir, err = filepath.Abs(opts.StateDir); err != nil {
			return nil, err
		}
	}
	k := &kept{sys: s, opts: opts, marker: m, hurried: make(chan struct{})}
	var exitGrace time.Duration
	if hangup != nil {
		k.hangup, exitGrace = sync.OnceFunc(hangup), max(opts.ExitGrace, 0)
	}
	if err := k.spawn(path, l); err != nil {
		return nil, fmt.Errorf("keeper %q: %w", path, err)
	}
	leader, early, err := k.handOver(l)
	if err != nil {
		k.kill()
		k.dismiss()
		if _, refused := errors.AsType[*keeperError](err); refused {
			return nil, err
		}
		// It may have got as far as starting the leader, which only a sweep finds.
		close(k.hurried)
		k.opts.KeepSurvivors = false
		t := k.takeOver(k.keeper.id.Start, nil)
		report := t.end(k.hurried)
		if t.clean(report) {
			removeReceipt(opts.StateDir, m)
		}
		return nil, errors.Join(fmt.Errorf("keeper %q did not answer; its main must call teardown.KeeperMain first: %w", path, err), report.err())
	}

	p := newProcess(leader.PID)
	p.begin = sync.OnceFunc(func() {
		k.order(orderStop, exitGrace, max(opts.TermGrace, 0), opts.KillWait)
	})
	p.hurry = sync.OnceFunc(func() {
		close(k.hurried)
		k.order(orderHurry, opts.KillWait)
	})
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

func (k *kept) spawn(path string, l launch) error {
	extra, err := exportAttr(l.attr)
	if err != nil {
		return explain(err)
	}
	defer extra.Close()
	ours, theirs, err := socketPair()
	if err != nil {
		return explain(err)
	}
	defer theirs.Close()
	c, err := k.sys.spawn(launch{
		path: path,
		argv: []string{keeperName},
		// The first entry for a key wins. The keeper inherits the markers of
		// outer trees and not the leader's, so that only outer sweeps end it.
		env:   append([]string{keeperEnv + "=1", "GOMAXPROCS=1"}, os.Environ()...),
		files: []*os.File{nil, nil, nil, theirs, l.files[0], l.files[1], l.files[2], extra},
		attr:  keeperAttr(),
	})
	if err != nil {
		ours.Close()
		return err
	}
	k.keeper, k.socket, k.events = newGuard(c), ours, json.NewDecoder(ours)
	k.sys.addLeader(k.keeper)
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

// handOver has the keeper start l. A leader that exits at once may be swept
// before we hear of its start; early holds those events.
func (k *kept) handOver(l launch) (leader identity, early []keeperEvent, err error) {
	_ = k.socket.SetDeadline(time.Now().Add(k.sys.patience))
	defer func() { _ = k.socket.SetDeadline(time.Time{}) }()
	err = json.NewEncoder(k.socket).Encode(keeperJob{
		Version: keeperVersion,
		Path:    []byte(l.path), Dir: []byte(l.dir), StateDir: []byte(k.opts.StateDir),
		Argv: convertAll[[]byte](l.argv), Env: convertAll[[]byte](l.env), Attr: l.attr,
		Marker: k.marker, Hangup: k.hangup != nil, Linger: l.linger, KeepSurvivors: k.opts.KeepSurvivors,
		ExitGrace: k.opts.ExitGrace, TermGrace: k.opts.TermGrace, KillWait: k.opts.KillWait,
	})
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
	return identity{}, nil, cause(err)
}

// order sends o, which the keeper must have carried out after the waits. One
// that takes longer is killed, and the host takes over. The two short orders
// always fit the socket's buffer.
func (k *kept) order(o keeperOrder, waits ...time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.over {
		return
	}
	_ = json.NewEncoder(k.socket).Encode(o) // follow notices a dead keeper
	// Killing a keeper that is only stopped would lose the orphans that it holds.
	k.keeper.wake()
	deadline := time.Now().Add(k.sys.patience)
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

// kill ends the keeper, which is alone in its group.
func (k *kept) kill() { _, _ = k.keeper.signalGroup(sigKill) }

// follow acts on the keeper's events until the tree is gone.
func (k *kept) follow(p *Process, leader identity, early []keeperEvent) {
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
			go k.hangup()
		case e.Signal != nil:
			if e.Signal.Group {
				groupSignals++
			}
			k.herald.announce(&k.opts, *e.Signal)
		case e.Exited != nil && !isClosed(p.exited):
			p.setExited(*e.Exited)
		}
	}
	if report == nil {
		k.kill()
	}
	k.dismiss()
	if report != nil {
		k.herald.wait()
		k.opts.warnRemaining(*report)
		p.finish(*report)
		return
	}

	stopWatching := k.watchOrphan(p, leader)
	_, h, err := k.sys.find(leader)
	t := k.takeOver(leader.Start, h)
	r := t.end(k.hurried)
	stopWatching()
	k.opts.Logger.Warn("the keeper died; the host took over", "pid", leader.PID, "keeper", k.keeper.id.PID)
	if err != nil && !isClosed(p.exited) {
		lost := Survivor{PID: leader.PID, Problem: err.Error()}
		k.opts.warnRemaining(Report{Remaining: []Survivor{lost}})
		r.EndedBy, r.Evidence, r.Remaining = "", EvidenceNone, append(r.Remaining, lost)
	}
	if t.clean(r) {
		removeReceipt(k.opts.StateDir, k.marker)
	}
	r.GroupSignals = groupSignals
	p.finish(r)
}

// dismiss reaps a keeper that has said all it had to, or was killed.
func (k *kept) dismiss() {
	k.mu.Lock()
	k.over = true
	if k.watchdog != nil {
		k.watchdog.Stop()
	}
	k.mu.Unlock()
	k.socket.Close()
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		k.keeper.awaitExit()
		k.keeper.release()
		k.sys.removeLeader(k.keeper)
	}()
	select {
	case <-reaped:
	case <-time.After(k.opts.KillWait):
		k.kill()
	}
}

// takeOver returns the tree, for the host to end in place of a dead keeper.
func (k *kept) takeOver(since uint64, leader handle) *tree {
	t := k.sys.orphanTree(k.marker, since, leader, k.opts)
	t.hangup, t.herald = k.hangup, k.herald
	return t
}

// watchOrphan closes p.exited once a leader that lost its keeper has exited.
// Its status went to whoever adopted it. stop takes one last look.
func (k *kept) watchOrphan(p *Process, leader identity) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for last := false; !isClosed(p.exited); {
			if now, err := k.sys.lookFor(leader); err == nil && now != present {
				p.setExited(unknownExit)
			}
			if last {
				return
			}
			select {
			case <-quit:
				last = true
			case <-time.After(lastPoll):
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// wake sends CONT to the child alone, if it is alive.
func (g *guard) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.peek(); !g.latch {
		_ = g.child.signal(sigCont)
	}
}
