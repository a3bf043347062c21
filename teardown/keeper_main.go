//go:build linux || darwin

package teardown

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const (
	featureLabel keeperFeature = "labels"
	// The host enforces limits. The keeper's part is the kernel's count of what
	// the tree used, without which the report holds only what a sample saw.
	featureLimits keeperFeature = "limits"
)

// keeperFeatures are those that this release's keeper has.
var keeperFeatures = []keeperFeature{featureConfine, featureLabel, featureLimits}

// canKeep says that this binary, run again as a keeper, will be one.
var canKeep atomic.Bool

func keeperMain() {
	if len(os.Args) == 1 && os.Args[0] == keeperName && os.Getenv(keeperEnv) != "" {
		keep()
		syscall.Exit(0) // the host's exit hooks are not ours to run
	}
	rememberSelf()
	canKeep.Store(true)
}

// keep is a keeper's whole life.
func keep() {
	for fd := keeperSocketFD; fd <= keeperExtraFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	_ = syscall.SetNonblock(keeperSocketFD, true) // saves a thread
	socket := os.NewFile(keeperSocketFD, "host")
	orders := json.NewDecoder(socket)
	var mu sync.Mutex
	send := func(e keeperEvent) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(socket).Encode(e) // a host that is gone needs no news
	}

	var job keeperJob
	if err := orders.Decode(&job); err != nil {
		send(keeperEvent{Failed: newKeeperError(fmt.Errorf("keeper: read the command: %w", err))})
		return
	}
	if err := job.check(); err != nil {
		send(keeperEvent{Failed: newKeeperError(err)})
		return
	}
	if job.Dry {
		send(keeperEvent{Started: &proc.Identity{}})
		return
	}
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		if !signal.Ignored(s) { // what the host ignores, the leader inherits
			signal.Notify(signals, s)
		}
	}
	contain, refusal := becomeKeeper()
	p, leader, err := job.start(send, contain)
	if err != nil {
		send(keeperEvent{Failed: newKeeperError(err)})
		return
	}
	send(keeperEvent{Started: &leader})
	_ = os.Chdir("/") // hold no file system busy

	go func() {
		defer p.begin()
		for order := orderStop; orders.Decode(&order) == nil; p.begin() {
			if order == orderHurry {
				p.hurry()
			}
		}
	}()
	go func() {
		<-signals
		p.begin()
	}()
	select {
	case <-p.exited:
	case <-p.done:
	}
	if isClosed(p.exited) {
		send(keeperEvent{Exited: &p.status})
	}
	<-p.done
	if refusal != nil {
		p.report.Degraded = append(p.report.Degraded, fmt.Sprintf("the keeper cannot be a subreaper (%v), so it finds only what a scan finds", refusal))
	}
	// The host takes these figures in with its own.
	used := proc.ChildrenTotals()
	p.report.Resources = Resources{CPUSeconds: used.CPU.Seconds(), PeakMemoryBytes: used.PeakMemory, Partial: p.report.Evidence != EvidenceKeeper}
	send(keeperEvent{Report: p.report})
}

// check refuses a job that this keeper would not carry out as it is meant.
func (job keeperJob) check() error {
	if job.Version < keeperVersionPlain || job.Version > keeperVersion || job.Attr == nil {
		return fmt.Errorf("the keeper speaks version %d and the host version %d: build both from one release", keeperVersion, job.Version)
	}
	for _, feature := range job.Needs {
		if !slices.Contains(keeperFeatures, feature) {
			return &keeperLacksError{keeperName, feature}
		}
	}
	return nil
}

func (job keeperJob) start(send func(keeperEvent), contain func(*proc.Guard) proc.Container) (*Process, proc.Identity, error) {
	if gainedPrivileges() {
		return nil, proc.Identity{}, fmt.Errorf("a set-user-ID or otherwise privileged program cannot be a keeper, which runs whatever it is sent: %w", syscall.EPERM)
	}
	l := proc.Spec{
		Path: string(job.Path), Dir: string(job.Dir), Attr: job.Attr, Linger: job.Linger,
		Argv: convertAll[string](job.Argv), Env: convertAll[string](job.Env),
		Rules: job.Rules, TempDir: string(job.TempDir),
	}
	for fd := uintptr(keeperStdinFD); fd <= keeperStderrFD; fd++ {
		f := os.NewFile(fd, "stdio")
		defer f.Close()
		l.Files = append(l.Files, f)
	}
	var hangup func()
	if job.Hangup {
		hangup = func() { send(keeperEvent{Hangup: true}) }
	}
	opts := &Options{
		ExitGrace: job.ExitGrace, TermGrace: job.TermGrace, KillWait: job.KillWait,
		KeepSurvivors: job.KeepSurvivors, StateDir: string(job.StateDir), Label: job.Label,
		OnSignal: func(s Signal) { send(keeperEvent{Signal: &s}) },
	}
	native.host = job.Host
	return native.startChild(l, job.Marker, hangup, opts.withDefaults(), nil, contain)
}
