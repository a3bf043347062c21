package stubtest

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

// A Stub is a scenario, and the record of every agent that has played it for
// one test. Its methods are safe for concurrent use, but those that can fail
// the test call Fatal, so call them on the test's goroutine.
//
// Make the Stub before registering a Cleanup that ends its agents. Cleanups
// run in reverse, so the check for leftover processes then runs last.
type Stub struct {
	t        testing.TB
	scenario stubagent.Scenario
	file     []byte
	over     context.Context // ends after the final checks
	workers  sync.WaitGroup

	listen  sync.Once
	command driver.Command

	mu            sync.Mutex
	changed       chan struct{} // closed and replaced at each change below
	stopListening func()        // undoes listen
	received      []Message
	awaited       map[string]int // messages that Await has returned, by method
	marks         map[string]int // reached and not yet awaited
	released      map[string]bool
	processes     []*process
	inMemory      int // still serving
	failures      []string
}

// New prepares a scenario, and fails the test if it is not valid. It starts
// nothing.
func New(t testing.TB, scenario stubagent.Scenario) *Stub {
	t.Helper()
	var err error
	for _, path := range []*string{&scenario.Replay, &scenario.Store} {
		if *path == "" {
			continue
		}
		// The agent may be started in another directory.
		if *path, err = filepath.Abs(*path); err != nil {
			t.Fatalf("stubtest: %v", err)
		}
	}
	s := &Stub{
		t: t, scenario: scenario, changed: make(chan struct{}),
		awaited: map[string]int{}, marks: map[string]int{}, released: map[string]bool{},
	}
	if s.file, err = stubagent.Marshal(scenario); err != nil {
		t.Fatalf("stubtest: %v", err)
	}
	var finish context.CancelFunc
	s.over, finish = context.WithCancel(context.Background())
	t.Cleanup(func() {
		t.Helper()
		s.checkAtEnd()
		finish()
		if stopListening := read(s, func() func() { return s.stopListening }); stopListening != nil {
			stopListening()
		}
		s.workers.Wait()
	})
	return s
}

// Load is [New] for a built-in scenario or a scenario file.
func Load(t testing.TB, nameOrPath string) *Stub {
	t.Helper()
	scenario, err := stubagent.Load(nameOrPath)
	if err != nil {
		t.Fatalf("stubtest: %v", err)
	}
	return New(t, scenario)
}

// Start runs a stub process and completes the handshake, or fails the
// test. The agent is closed when the test ends. Options may be nil.
func (s *Stub) Start(options *driver.Options) *driver.Agent {
	s.t.Helper()
	return s.adopt(driver.Start(s.t.Context(), s.Command(), options))
}

// Connect is [Stub.Start] for a stub in memory. Under [testing/synctest], make
// the Stub inside the bubble.
func (s *Stub) Connect(options *driver.Options) *driver.Agent {
	s.t.Helper()
	if options == nil {
		options = &driver.Options{}
	}
	return s.adopt(driver.Connect(s.t.Context(), s.conn(options.Stderr), options))
}

func (s *Stub) adopt(agent *driver.Agent, err error) *driver.Agent {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("stubtest: %v", err)
	}
	s.t.Cleanup(func() {
		if err := agent.Close(); err != nil {
			s.t.Errorf("stubtest: close agent: %v", err)
		}
	})
	return agent
}

func (s *Stub) checkAtEnd() {
	s.t.Helper()
	// A replay may report a failure when its input ends.
	s.waitFor(exitLag, func() bool { return len(s.running()) == 0 && (s.inMemory == 0 || s.scenario.Replay == "") })
	if left := read(s, s.running); len(left) > 0 {
		s.t.Errorf("stubtest: still running after the test: %v", left)
		s.Kill()
	}
	for _, failure := range read(s, func() []string { return s.failures }) {
		s.t.Errorf("stubtest: %s", failure)
	}
}
