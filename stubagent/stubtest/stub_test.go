package stubtest_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func start(t testing.TB, agent *driver.Agent, config driver.SessionConfig, prompt string) *driver.Turn {
	t.Helper()
	session, err := agent.NewSession(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	turn, err := session.Prompt(t.Context(), driver.Text(prompt))
	if err != nil {
		t.Fatal(err)
	}
	return turn
}

func finish(t testing.TB, turn *driver.Turn) driver.Result {
	t.Helper()
	result, err := turn.Wait()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func run(t testing.TB, agent *driver.Agent, prompt string) driver.Result {
	t.Helper()
	return finish(t, start(t, agent, driver.SessionConfig{}, prompt))
}

// bothWays runs a test with a process and with a stub in memory.
func bothWays(t *testing.T, test func(*testing.T, func(*stubtest.Stub, *driver.Options) *driver.Agent)) {
	t.Run("process", func(t *testing.T) { test(t, (*stubtest.Stub).Start) })
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, (*stubtest.Stub).Connect) })
	})
}

// A witness is a test whose failures are only noted.
type witness struct {
	testing.TB
	mu       sync.Mutex
	failures []string
	cleanups []func()
}

func (w *witness) Errorf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *witness) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

func (w *witness) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

// mustFail runs a test to the end of its cleanups and checks what it reported.
func mustFail(t *testing.T, want string, test func(testing.TB)) {
	t.Helper()
	w := &witness{TB: t}
	var group sync.WaitGroup
	group.Go(func() { test(w) })
	group.Wait()
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
	if got := strings.Join(w.failures, "\n"); !strings.Contains(got, want) {
		t.Errorf("the test reported %q, want %q in it", got, want)
	}
}

func TestOneLineGivesAnAgentThatEchoes(t *testing.T) {
	agent := stubtest.New(t, stubagent.Scenario{}).Start(nil)

	session, err := agent.NewSession(t.Context(), driver.SessionConfig{})
	if err != nil {
		t.Fatal(err)
	}
	result, err := session.Run(t.Context(), driver.Text("hello"))
	if err != nil || result.Text != "hello" {
		t.Fatalf("got %q, %v", result.Text, err)
	}
}

func TestTimeoutTakesNoTimeInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stub := stubtest.Load(t, "await-cancel")
		session, err := stub.Connect(nil).NewSession(t.Context(), driver.SessionConfig{Timeout: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		result, _ := session.Run(t.Context(), driver.Text("go"))
		if !result.Cancelled || len(stub.Received("session/cancel")) != 1 {
			t.Errorf("the turn was not cancelled once: %+v", result)
		}
	})
}

func TestScenarioInGoBranchesOnPermission(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Tool{Title: "Deploy", Kind: acp.ToolExecute, Steps: stubagent.Steps{
			stubagent.Ask{
				Allowed:  stubagent.Steps{stubagent.Say("Deployed ${prompt}.")},
				Rejected: stubagent.Steps{stubagent.Say("Left it alone.")},
			},
		}},
	}})
	agent := stub.Start(nil)
	equal(t, "Left it alone.", run(t, agent, "v2").Text)
	equal(t, "Deployed v2.", finish(t, start(t, agent, driver.SessionConfig{Permission: driver.AllowAll()}, "v2")).Text)
	equal(t, `{"outcome":{"outcome":"selected","optionId":"allow_once"}}`, string(stub.Received("")[1].Result))
}

func TestMessagesAndPointsAreEvents(t *testing.T) {
	bothWays(t, func(t *testing.T, begin func(*stubtest.Stub, *driver.Options) *driver.Agent) {
		stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Pause("${prompt}"), stubagent.Say("on")}})
		agent := begin(stub, nil)
		var turns []*driver.Turn
		for _, name := range []string{"a", "b"} {
			turns = append(turns, start(t, agent, driver.SessionConfig{}, name))
			stub.AwaitMark(name)
		}
		for _, name := range []string{`"a"`, `"b"`} {
			if got := stub.Await("session/prompt").Params; !strings.Contains(string(got), name) {
				t.Errorf("got %s, want the prompt %s", got, name)
			}
		}
		stub.Release("a")
		equal(t, "on", finish(t, turns[0]).Text)
		turns[1].Cancel()
		result, _ := turns[1].Wait()
		equal(t, [2]string{"cancelled", ""}, [2]string{string(result.StopReason), result.Text})

		var methods []string
		for _, message := range stub.Received() {
			methods = append(methods, message.Method)
		}
		equal(t, "initialize session/new session/prompt session/new session/prompt session/cancel", strings.Join(methods, " "))
	})
}

func TestOneCommandStartsManyStubsThatOverlap(t *testing.T) {
	const count = 8
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Rendezvous{Dir: t.TempDir(), Count: count}, stubagent.Say("${pid}"), stubagent.End("end_turn"), stubagent.Exit(0),
	}})
	var turns []*driver.Turn
	for range count {
		turns = append(turns, start(t, stub.Start(nil), driver.SessionConfig{}, "go"))
	}
	stub.AwaitExit()
	for i, process := range stub.Processes() {
		equal(t, stubtest.Process{PID: turns[i].Session().Agent().PID()}, process)
		equal(t, fmt.Sprint(process.PID), finish(t, turns[i]).Text)
	}
}

func TestExitAtStartCarriesStatusAndStderr(t *testing.T) {
	_, err := driver.Start(t.Context(), stubtest.Load(t, "exit-at-start").Command(), nil)
	if exit, ok := errors.AsType[*driver.ExitError](err); !ok || exit.Status.Code != 3 || !strings.Contains(exit.Stderr, "bad config") {
		t.Errorf("got %v", err)
	}
}

func TestProcessThatOutlivesTheTestFailsItAndIsEnded(t *testing.T) {
	t.Parallel()
	var stub *stubtest.Stub
	var agent *driver.Agent
	mustFail(t, "still running after the test: [stub ", func(t testing.TB) {
		stub = stubtest.Load(t, "stubborn-child")
		var err error
		if agent, err = driver.Start(t.Context(), stub.Command(), nil); err != nil {
			t.Fatal(err)
		}
		run(t, agent, "go")
	})
	<-agent.Done()
	equal(t, nil, agent.Close())
	processes := stub.Processes()
	equal(t, []stubtest.Process{{PID: agent.PID()}, {PID: processes[1].PID, Child: true}}, processes)
	if _, err := os.Stat(stub.Command().Args[2]); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the scenario file is left: %v", err)
	}
}

func TestBadScenarioOrImpossibleStepFailsTheTest(t *testing.T) {
	mustFail(t, `turn[0].end: unknown stop reason "done"`, func(t testing.TB) {
		stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.End("done")}})
	})
	mustFail(t, "neither built in", func(t testing.TB) { stubtest.Load(t, "nonesuch") })
	mustFail(t, "in memory cannot have children", func(t testing.TB) {
		stub := stubtest.Load(t, "stubborn-child")
		start(t, stub.Connect(nil), driver.SessionConfig{}, "go")
		stub.AwaitMark("never")
	})
}

func BenchmarkStartTurnClose(b *testing.B) {
	stub := stubtest.New(b, stubagent.Scenario{})
	for b.Loop() {
		agent := stub.Start(nil)
		run(b, agent, "hello")
		if err := agent.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
