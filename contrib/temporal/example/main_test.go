package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/acpdrive/acpdrive/acp"
	acptemporal "github.com/acpdrive/acpdrive/contrib/temporal"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestOnARealServer(t *testing.T) {
	c := startCluster(t)
	for name, test := range map[string]func(*testing.T){
		"KilledWorkerLeavesItsTaskAndNoProcess": c.killedWorker,
		"CancellingEndsTheTurnAndTheAgent":      c.cancelling,
		"OnlyWhatCouldGoBetterIsRetried":        c.retries,
		"HeartbeatsGoOnThroughEveryWait":        c.waits,
		"RetryWaitsForAnAttemptThatTimedOut":    c.timedOut,
		"PolicyWithNoMaximumPaysForThreeTurns":  c.noMaximum,
		"TasksInOneWorkspaceRunSideBySide":      c.sideBySide,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (c cluster) killedWorker(t *testing.T) {
	// Neither the agent nor its child would end by itself, and the ladder takes
	// longer than the retry does to come.
	scenario := stubagent.Scenario{IgnoreEOF: true, IgnoreTerm: true, Turn: stubagent.Steps{
		stubagent.Child{Setsid: true, Orphan: true, ClearEnv: true}, stubagent.Say("working, "), stubagent.Pause("work"), stubagent.Say("done by ${pid}"),
	}}
	first, second := stubtest.New(t, scenario), stubtest.New(t, scenario)
	machine := newMachine(t)
	doomed, spare := c.startWorker(t, machine, first), c.startWorker(t, machine, second)
	run := c.fanOut(t, "work")
	pending := c.awaitHeartbeat(t, func(p acptemporal.Progress) bool { return p.SessionID != "" && p.Updates > 0 })
	if strings.HasPrefix(pending.LastWorkerIdentity, strconv.Itoa(spare.Pid)+"@") {
		first, second, doomed = second, first, spare
	}
	first.AwaitMark("work")
	equal(t, "processes before the kill", 2, running(first))
	must(t, doomed.Kill())

	second.AwaitMark("work")
	equal(t, "processes of the first attempt beside the second", 0, running(first))
	second.Release("work")
	var outcomes []Outcome
	must(t, run.Get(t.Context(), &outcomes))
	equal(t, "outcomes", []Outcome{{StopReason: acp.StopEndTurn, Ending: "working, done by " + strconv.Itoa(second.Processes()[0].PID)}}, outcomes)
	equal(t, "attempt", 2, c.event(t, enums.EVENT_TYPE_ACTIVITY_TASK_STARTED).GetActivityTaskStartedEventAttributes().Attempt)
}

func (c cluster) cancelling(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{
		Turn:  stubagent.Steps{stubagent.Child{Setsid: true}, stubagent.Say("so far"), stubagent.Mark("work"), stubagent.AwaitCancel{}},
		OnEOF: stubagent.Steps{stubagent.Hang{}}, // so that teardown takes a while
	})
	c.startWorker(t, newMachine(t), stub)
	run := c.fanOut(t, "work")
	stub.AwaitMark("work")
	must(t, c.CancelWorkflow(t.Context(), run.GetID(), ""))
	if err := run.Get(t.Context(), nil); !temporal.IsCanceledError(err) {
		t.Fatalf("got %v, want a cancellation", err)
	}
	equal(t, "the child was ended before the workflow", true, stub.Processes()[1].Terminated)
	equal(t, "cancellations", 1, len(stub.Received(acp.MethodSessionCancel)))
	var partial acptemporal.Result
	details := c.event(t, enums.EVENT_TYPE_ACTIVITY_TASK_CANCELED).GetActivityTaskCanceledEventAttributes().Details
	must(t, converter.GetDefaultDataConverter().FromPayloads(details, &partial))
	equal(t, "partial result", acptemporal.Result{SessionID: partial.SessionID, StopReason: acp.StopCancelled, Text: "so far", Resources: partial.Resources}, partial)
	stub.AwaitExit()
}

func (c cluster) retries(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Prompts: []stubagent.Prompt{
		{Match: "login", Steps: stubagent.Steps{stubagent.Fail{Code: -32000}}},
		{Match: "crash", Steps: stubagent.Steps{stubagent.Exit(3)}},
		{Match: "ramble", Steps: stubagent.Steps{stubagent.Flood{Count: 48, Size: 64 << 10, Text: "<"}, stubagent.Say("the end")}},
	}})
	c.startWorker(t, newMachine(t), stub)
	var outcomes []Outcome
	must(t, c.fanOut(t, "login", "crash", "ramble").Get(t.Context(), &outcomes))
	if !strings.Contains(outcomes[0].Error, "type: AuthRequired, retryable: false") || !strings.Contains(outcomes[1].Error, "type: AgentExited, retryable: true") {
		t.Errorf("errors: %+v", outcomes[:2])
	}
	equal(t, "a reply over the payload limit", Outcome{StopReason: acp.StopEndTurn, Ending: strings.Repeat("<", 993) + "the end"}, outcomes[2])
	equal(t, "prompts: three for the crash, and one each", 5, len(stub.Received(acp.MethodSessionPrompt)))
}

func (c cluster) waits(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.AwaitCancel{}}, OnEOF: stubagent.Steps{stubagent.Pause("exit")}})
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Size: 1, MaxUses: 2, Options: driver.Options{Teardown: teardown.Options{ExitGrace: time.Minute}}})
	must(t, err)
	defer pool.Close()
	lease, err := pool.Acquire(t.Context())
	must(t, err)
	defer lease.Release()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "repo"), 0o700))
	w := worker.New(c.Client, t.Name(), worker.Options{MaxHeartbeatThrottleInterval: 100 * time.Millisecond})
	w.RegisterWorkflow(FanOut)
	must(t, acptemporal.Register(w, map[string]acptemporal.Agent{"reviewer": {Pool: pool, Workspaces: dir}}))
	must(t, w.Start())
	defer w.Stop()

	run := c.fanOut(t, "work")
	twice := func(wanted func(acptemporal.Progress) bool) {
		first := c.awaitHeartbeat(t, wanted).LastHeartbeatTime.AsTime()
		until(t, "another heartbeat comes", func() bool { return c.awaitHeartbeat(t, wanted).LastHeartbeatTime.AsTime().After(first) })
	}
	twice(func(p acptemporal.Progress) bool { return p == acptemporal.Progress{} }) // the pool is full
	lease.Release()
	inSession := func(p acptemporal.Progress) bool { return p.SessionID != "" }
	twice(inSession) // the agent is silent
	must(t, c.CancelWorkflow(t.Context(), run.GetID(), ""))
	stub.AwaitMark("exit")
	twice(inSession) // it is being torn down
	stub.Release("exit")
	equal(t, "cancelled", true, temporal.IsCanceledError(run.Get(t.Context(), nil)))
	equal(t, "attempt", 1, c.event(t, enums.EVENT_TYPE_ACTIVITY_TASK_STARTED).GetActivityTaskStartedEventAttributes().Attempt)
}

// fanOut starts the test's one workflow.
func (c cluster) fanOut(t *testing.T, prompts ...string) client.WorkflowRun {
	var tasks []acptemporal.Task
	for _, prompt := range prompts {
		tasks = append(tasks, acptemporal.Task{Agent: "reviewer", Workspace: "repo", Prompt: prompt})
	}
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: t.Name(), TaskQueue: t.Name(), WorkflowExecutionTimeout: 2 * time.Minute}, FanOut, tasks)
	must(t, err)
	return run
}

func (c cluster) awaitHeartbeat(t *testing.T, wanted func(acptemporal.Progress) bool) (pending *workflowpb.PendingActivityInfo) {
	t.Helper()
	until(t, "the heartbeat comes", func() bool {
		described, err := c.DescribeWorkflow(t.Context(), t.Name(), "")
		must(t, err)
		state := described.RawResponse
		if len(state.PendingActivities) == 0 || state.PendingActivities[0].HeartbeatDetails == nil {
			return false
		}
		pending = state.PendingActivities[0]
		var progress acptemporal.Progress
		must(t, converter.GetDefaultDataConverter().FromPayloads(pending.HeartbeatDetails, &progress))
		return wanted(progress)
	})
	return pending
}

func (c cluster) event(t *testing.T, kind enums.EventType) *history.HistoryEvent {
	t.Helper()
	for events := c.GetWorkflowHistory(t.Context(), t.Name(), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if must(t, err); event.EventType == kind {
			return event
		}
	}
	t.Fatalf("the history has no %v", kind)
	return nil
}

func running(stub *stubtest.Stub) int {
	return len(slices.DeleteFunc(stub.Processes(), func(p stubtest.Process) bool { return !p.Running }))
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
