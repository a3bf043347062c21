// Package concurrencytest shows how to test concurrent code against stub
// agents, with no model, no build step and no sleep.
package concurrencytest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// No stub answers until three are in their turn together, so this passes only
// if the tasks really overlap. It fails if a process outlives it.
func TestTasksOverlap(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Rendezvous{Dir: t.TempDir(), Count: 3},
		stubagent.Say("did ${prompt}"),
		stubagent.End(acp.StopEndTurn),
		stubagent.Exit(0),
	}})
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Size: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()

	var wg sync.WaitGroup
	for _, task := range []string{"a", "b", "c"} {
		wg.Go(func() {
			result, err := pool.Run(t.Context(), driver.SessionConfig{Timeout: time.Minute}, driver.Text(task))
			if err != nil || result.Text != "did "+task {
				t.Errorf("task %s gave %q, %v", task, result.Text, err)
			}
		})
	}
	wg.Wait()
}

// In memory and on a fake clock, an hour's timeout takes no time.
func TestSilentAgentIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.AwaitCancel{}}})
		session, err := stub.Connect(nil).NewSession(t.Context(), driver.SessionConfig{IdleTimeout: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := session.Run(t.Context(), driver.Text("go")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, want a timeout", err)
		}
		if n := len(stub.Received(acp.MethodSessionCancel)); n != 1 {
			t.Errorf("the agent was sent %d cancellations, want 1", n)
		}
	})
}
