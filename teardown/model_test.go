package teardown

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"pgregory.net/rapid"
)

// model drives trees on the fake kernel, in fake time.
type model struct {
	k      *fakeKernel
	sys    *system
	agents []modelAgent
}

type modelAgent struct {
	*Process
	tree  *fakeTree
	guard *proc.Guard // nil if the leader was gone at once
}

// Processes fork, exit, lose their parents and have their PIDs taken, between
// the actions and between any two system calls.
func TestNoSignalReachesAProcessThatIsNotOurs(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
			defer func() { _ = f.Value.Set(f.DefValue) }()
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			k := &fakeKernel{
				groupByHandle: rapid.Bool().Draw(t, "groupByHandle"),
				rand:          rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			}
			m := &model{k: k, sys: newSystem(k)}
			defer m.stopAll()
			t.Repeat(map[string]func(*rapid.T){
				"start": m.start, "event": m.event, "events": m.event, "signal": m.signal, "recycle": m.recycle,
				"stop": m.stop, "wait": m.wait, "": m.check,
			})
			m.stopAll()
			m.check(t)
			if k.handles != 0 || slices.ContainsFunc(m.agents, func(a modelAgent) bool { return m.sys.Leader(a.PID()) != nil }) {
				t.Fatalf("%d handles, or a leader, are still held", k.handles)
			}
		})
	})
}

func (m *model) start(t *rapid.T) {
	mark, _ := receipt.NewMarker("")
	var hangup func()
	if rapid.Bool().Draw(t, "hangup") {
		hangup = func() {}
	}
	opts := &Options{ExitGrace: 10 * time.Millisecond, TermGrace: 20 * time.Millisecond}
	l := proc.Spec{Env: mark.AddTo(nil), Attr: new(syscall.SysProcAttr)}
	if p, _, err := m.sys.startChild(l, mark, hangup, opts.withDefaults(), nil, nil); err == nil {
		m.agents = append(m.agents, modelAgent{p, m.k.lastTree, m.sys.Leader(p.PID())})
	}
}

func (m *model) drawAgent(t *rapid.T) modelAgent {
	if len(m.agents) == 0 {
		t.Skip()
	}
	return m.agents[rapid.IntRange(0, len(m.agents)-1).Draw(t, "agent")]
}

// signal goes to the guard at any time, without the ladder's own checks.
func (m *model) signal(t *rapid.T) {
	if g := m.drawAgent(t).guard; g != nil {
		_, _ = g.SignalGroup(proc.Cont)
	}
}

// recycle has a leader exit, be reaped by another, and lose its PID to a sibling.
func (m *model) recycle(t *rapid.T) {
	leader := m.drawAgent(t).tree.leader
	m.k.mu.Lock()
	if leader.alive() {
		m.k.exit(leader)
	}
	m.k.steal(leader)
	m.k.mu.Unlock()
	synctest.Wait()
	m.start(t)
}

func (m *model) event(t *rapid.T) {
	kind := rapid.IntRange(0, fakeEvents-1).Draw(t, "kind")
	slot := rapid.IntRange(0, fakePIDs-1).Draw(t, "slot")
	m.k.mu.Lock()
	defer m.k.mu.Unlock()
	m.k.event(kind, slot, true)
}

func (m *model) stop(t *rapid.T) {
	a := m.drawAgent(t)
	patience := time.Duration(rapid.IntRange(0, 40).Draw(t, "patience")) * time.Millisecond
	m.stopLater(a, patience)
}

func (m *model) stopLater(a modelAgent, patience time.Duration) {
	m.k.mu.Lock()
	a.tree.stopping = true
	m.k.mu.Unlock()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, _ = a.Stop(ctx)
	}()
}

func (m *model) stopAll() {
	for _, a := range m.agents {
		m.stopLater(a, time.Hour)
	}
	for _, a := range m.agents {
		<-a.Done()
	}
}

func (m *model) wait(t *rapid.T) {
	time.Sleep(time.Duration(rapid.IntRange(1, 30).Draw(t, "ms")) * time.Millisecond)
}

func (m *model) check(t *rapid.T) {
	synctest.Wait()
	m.k.mu.Lock()
	defer m.k.mu.Unlock()
	m.k.mischief = 3
	if len(m.k.violations) > 0 {
		t.Fatal(m.k.violations)
	}
	for _, a := range m.agents {
		for _, p := range m.k.procs {
			if p != nil && p.tree == a.tree && isClosed(a.Done()) {
				t.Fatalf("%+v outlived its teardown: %+v", *p, a.report)
			}
		}
	}
}
