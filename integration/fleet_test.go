//go:build linux

package integration_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

var (
	fleetSize = flag.Int("fleet", 30, "agents at once in TestFleet, which needs about 8 descriptors for each")
	fleetSeed = flag.Uint64("fleet.seed", 1, "seed of TestFleet")
)

// A fleetFate is what becomes of a task. Its name begins the task's prompt.
type fleetFate struct {
	name   string
	steps  stubagent.Steps
	cancel bool // once the agent has spoken
	want   func(driver.Result, error) bool
}

func fleetCompleted(r driver.Result, err error) bool { return err == nil && r.Completed() }

func fleetExited(status string) func(driver.Result, error) bool {
	return func(_ driver.Result, err error) bool {
		exit, ok := errors.AsType[*driver.ExitError](err)
		// On a machine this busy, an exit may be seen too late to be given as the cause.
		return ok && strings.Contains(exit.Error(), status) || errors.Is(err, driver.ErrDisconnected)
	}
}

func fleetCancelled(r driver.Result, err error) bool {
	return r.Cancelled && errors.Is(err, context.Canceled)
}

func fleetUnresponsive(r driver.Result, err error) bool {
	return fleetCancelled(r, err) && errors.Is(err, driver.ErrUnresponsive)
}

const fleetEarly = "early" // the agent exits before the prompt can be sent

var fleetFates = []fleetFate{
	{name: "done", want: fleetCompleted},
	{name: "child", steps: stubagent.Steps{stubagent.Child{Stubborn: true, Setsid: true}}, want: fleetCompleted},
	{name: fleetEarly, want: fleetExited("status 4")},
	{name: "exit", steps: stubagent.Steps{stubagent.Exit(0)}, want: fleetExited("status 0")},
	{name: "crash", steps: stubagent.Steps{stubagent.Crash{Status: 3}}, want: fleetExited("status 3")},
	{name: "kill", steps: stubagent.Steps{stubagent.Kill{}}, want: fleetExited("killed")},
	{name: "cancel", steps: stubagent.Steps{stubagent.AwaitCancel{}}, cancel: true, want: fleetCancelled},
	{name: "hang", steps: stubagent.Steps{stubagent.Hang{}}, cancel: true, want: fleetUnresponsive},
	{name: "deaf", steps: stubagent.Steps{stubagent.StopReading{}, stubagent.Hang{}}, cancel: true, want: fleetUnresponsive},
}

func fleetScenario() stubagent.Scenario {
	scenario := stubagent.Scenario{IgnoreTerm: true, On: map[string]stubagent.Steps{acp.MethodSessionNew: {
		stubagent.If{Value: "${request.params._meta.fate}", Is: fleetEarly, Then: stubagent.Steps{stubagent.Exit(4)}},
	}}}
	for _, fate := range fleetFates {
		steps := append(stubagent.Steps{stubagent.Say("${prompt}")}, fate.steps...)
		scenario.Prompts = append(scenario.Prompts, stubagent.Prompt{Match: "^" + fate.name + " ", Steps: steps})
	}
	return scenario
}

func TestFleetGivesEachTaskOneOutcomeAndLeavesNothing(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	// The first run opens what the runtime keeps for good, such as its poller.
	t.Run("one", func(t *testing.T) { fleetRun(t, 1, fleetFates[:1]) })
	goroutines, descriptors, children := goleak.IgnoreCurrent(), fleetDescriptors(t), fleetChildren(t)

	t.Run(fmt.Sprint(*fleetSize), func(t *testing.T) { fleetRun(t, *fleetSize, fleetFates) })

	goleak.VerifyNone(t, goroutines)
	if now := fleetDescriptors(t); now != descriptors {
		t.Errorf("%d descriptors are open, and were %d", now, descriptors)
	}
	if now := fleetChildren(t); now != children {
		t.Errorf("%d children, zombies included, and were %d", now, children)
	}
}

// fleetRun runs twice as many tasks as the pool has slots, so that agents are
// both reused and replaced. The stub fails the test if a process outlives it.
func fleetRun(t *testing.T, size int, fates []fleetFate) {
	stub := stubtest.New(t, fleetScenario())
	cfg := driver.PoolConfig{Size: size, MaxUses: 2, Options: driver.Options{StartTimeout: -1, CancelGrace: time.Second}}
	cfg.Options.Teardown.ExitGrace, cfg.Options.Teardown.TermGrace = 200*time.Millisecond, 200*time.Millisecond
	cfg.Options.OnEvent = func(e driver.Event) {
		if e.Kind == driver.EventSweep && e.Report.Evidence != teardown.EvidenceScan {
			t.Errorf("a sweep did not finish: %+v", e.Report)
		}
	}
	pool, err := driver.NewPool(stub.Command(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()

	var tasks sync.WaitGroup
	leased, proceed := make(chan struct{}, 2*size), make(chan struct{})
	random := rand.New(rand.NewPCG(*fleetSeed, 0))
	want := map[string]int{}
	for i := range 2 * size {
		fate := fates[random.IntN(len(fates))]
		prompt := fmt.Sprint(fate.name, " ", i)
		if fate.name != fleetEarly {
			want[prompt] = 1
		}
		tasks.Go(func() {
			arrive := sync.OnceFunc(func() { leased <- struct{}{} })
			defer arrive()
			result, err := fleetTask(t.Context(), pool, fate, prompt, func() { arrive(); <-proceed })
			if !fate.want(result, err) || fate.name != fleetEarly && result.Text != prompt {
				t.Errorf("%s: got %q, %q, %v", prompt, result.Text, result.StopReason, err)
			}
		})
	}
	for range size {
		<-leased
	}
	if running, stats := fleetRunning(stub), pool.Stats(); running != size || stats.Leased != size {
		t.Errorf("%d agents run at once, want %d: %+v", running, size, stats)
	}
	close(proceed)
	tasks.Wait()
	if err := pool.Close(); err != nil {
		t.Error(err)
	}

	for _, message := range stub.Received(acp.MethodSessionPrompt) {
		var request acp.PromptRequest
		if err := acp.Unmarshal(message.Params, &request); err != nil {
			t.Fatal(err)
		}
		want[acp.TextOf(request.Prompt[0])]--
	}
	for prompt, missing := range want {
		if missing != 0 {
			t.Errorf("%s was sent %d times", prompt, 1-missing)
		}
	}
	stats := pool.Stats()
	if cmp.Or(stats.Starting, stats.Idle, stats.Leased, stats.Stopping, stats.Waiting) != 0 || stats.Leases != int64(2*size) {
		t.Errorf("at the end: %+v", stats)
	}
	t.Logf("seed %d: %d tasks on %d agents, %d at once", *fleetSeed, stats.Leases, stats.Starts, size)
}

func fleetTask(ctx context.Context, pool *driver.Pool, fate fleetFate, prompt string, meet func()) (result driver.Result, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cfg := driver.SessionConfig{Meta: json.RawMessage(`{"fate":"` + fate.name + `"}`)}
	if fate.cancel {
		cfg.OnUpdate = func(n driver.SessionUpdate) {
			if _, spoke := n.Update.(*acp.AgentMessageChunk); spoke {
				cancel()
			}
		}
	}
	// Unlike Do, this leaves it to the pool to find out which agents are fit.
	lease, err := pool.Acquire(ctx)
	if err != nil {
		return result, err
	}
	defer lease.Release()
	meet()
	session, err := lease.Agent().NewSession(ctx, cfg)
	if err != nil {
		return result, err
	}
	return session.Run(ctx, driver.Text(prompt))
}

func fleetRunning(stub *stubtest.Stub) (n int) {
	for _, process := range stub.Processes() {
		if process.Running {
			n++
		}
	}
	return n
}

func fleetDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func fleetChildren(t *testing.T) (n int) {
	files, err := filepath.Glob("/proc/[0-9]*/status")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		// A process that has gone meanwhile is no child.
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
			n++
		}
	}
	return n
}
