package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/acpdrive/acpdrive/acp"
	acptemporal "github.com/acpdrive/acpdrive/contrib/temporal"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

var work = acptemporal.Task{Agent: "reviewer", Workspace: "repo", Prompt: "work"}

// runHere starts the test's workflow on a worker in this process.
func (c cluster) runHere(t *testing.T, stub *stubtest.Stub, flow func(workflow.Context) error) (client.WorkflowRun, *driver.Pool) {
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Options: driver.Options{Teardown: teardown.Options{ExitGrace: time.Minute}}})
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, work.Workspace), 0o700))
	w := worker.New(c.Client, t.Name(), worker.Options{MaxHeartbeatThrottleInterval: 100 * time.Millisecond})
	w.RegisterWorkflowWithOptions(flow, workflow.RegisterOptions{Name: "flow"})
	must(t, acptemporal.Register(w, map[string]acptemporal.Agent{work.Agent: {Pool: pool, Workspaces: dir}}))
	must(t, w.Start())
	t.Cleanup(w.Stop)
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: t.Name(), TaskQueue: t.Name(), WorkflowExecutionTimeout: 2 * time.Minute}, "flow")
	must(t, err)
	return run, pool
}

func (c cluster) timedOut(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.AwaitCancel{}}, OnEOF: stubagent.Steps{stubagent.Pause("exit")}})
	run, pool := c.runHere(t, stub, func(ctx workflow.Context) error {
		return acptemporal.RunTurn(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			StartToCloseTimeout: 5 * time.Second, RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 2},
		}), work).Get(ctx, nil)
	})
	// The first attempt's agent does not exit, so the second times out waiting.
	equal(t, "timed out", true, run.Get(t.Context(), nil) != nil)
	equal(t, "a second agent was lent", false, pool.Stats().Leases > 1)
	stub.Release("exit")
}

func (c cluster) noMaximum(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Fail{}}})
	run, _ := c.runHere(t, stub, func(ctx workflow.Context) error {
		return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Millisecond},
		}), acptemporal.ActivityName, work).Get(ctx, nil)
	})
	err := run.Get(t.Context(), nil)
	if app, ok := errors.AsType[*temporal.ApplicationError](err); !ok || app.Type() != "TooManyAttempts" {
		t.Errorf("got %v, want TooManyAttempts", err)
	}
	equal(t, "prompts", 3, len(stub.Received(acp.MethodSessionPrompt)))
}

func (c cluster) sideBySide(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Pause("work")}})
	run, _ := c.runHere(t, stub, func(ctx workflow.Context) error {
		first, second := acptemporal.RunTurn(ctx, work), acptemporal.RunTurn(ctx, work)
		return errors.Join(first.Get(ctx, nil), second.Get(ctx, nil))
	})
	until(t, "both tasks are at work", func() bool { return len(stub.Received(acp.MethodSessionPrompt)) == 2 })
	stub.Release("work")
	must(t, run.Get(t.Context(), nil))
}
