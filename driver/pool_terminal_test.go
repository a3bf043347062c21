//go:build unix

package driver_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestAReusedAgentDoesNotHideWhatItsTerminalLeft(t *testing.T) {
	for name, taskCloses := range map[string]bool{"the pool closes the session": false, "the task closes it": true} {
		t.Run(name, func(t *testing.T) {
			// A nanosecond is seldom long enough to die in, but it can be.
			for range 100 {
				if leaveATerminal(t, taskCloses) {
					return
				}
			}
			t.Fatal("Pool.Close never named the terminal")
		})
	}
}

// leaveATerminal reports whether the pool told of a terminal that outlived its KILL.
func leaveATerminal(t *testing.T, taskCloses bool) bool {
	r := &hostedRig{t: t, stub: stubtest.New(t, stubagent.Scenario{On: hostedOrders(nil)})}
	pool, err := driver.NewPool(r.stub.Command(), driver.PoolConfig{Size: 1, MaxUses: 2, Options: driver.Options{
		Terminals: &driver.Terminals{}, Teardown: teardown.Options{TermGrace: -1, KillWait: 1},
	}})
	hostedMust(t, err)
	defer pool.Close()
	lease, err := pool.Acquire(t.Context())
	hostedMust(t, err)
	r.agent = lease.Agent()
	r.session, err = r.agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	job := r.job("trap '' TERM; for i in 1 2 3 4 5 6 7 8; do sleep 5 & done; " + hostedReady + "; wait")
	if taskCloses {
		_ = r.session.Close(t.Context())
	}
	lease.Release()
	next, err := pool.Acquire(t.Context())
	hostedMust(t, err)
	reused := next.Agent() == r.agent
	next.Release()

	if err := pool.Close(); !errors.Is(err, teardown.ErrStillRunning) || !strings.Contains(err.Error(), string(job.id)) {
		return false
	}
	report, err := r.agent.Shutdown(t.Context())
	if reused || !errors.Is(err, teardown.ErrStillRunning) || report.Evidence != teardown.EvidenceNone || len(report.Remaining) == 0 {
		t.Errorf("reused = %v; the agent's report is %+v, %v", reused, report, err)
	}
	return true
}

func TestRunTellsWhatItsTerminalLeft(t *testing.T) {
	const command = `(trap '' TERM; for i in 1 2 3 4 5 6 7 8; do sleep 5 & done)`
	for name, c := range map[string]struct {
		uses int
		step stubagent.Step
	}{
		"reused":     {2, stubagent.Terminal{Command: command}},
		"not reused": {1, stubagent.Terminal{Command: command}},
		"never released": {2, stubagent.Call{Method: acp.MethodTerminalCreate,
			Params: `{"command": "trap '' TERM; for i in 1 2 3 4 5 6 7 8; do sleep 5 & done; wait"}`}},
	} {
		t.Run(name, func(t *testing.T) {
			stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{c.step, stubagent.Say("done")}})
			for range 100 { // as above
				pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{MaxUses: c.uses, Options: driver.Options{
					Terminals: &driver.Terminals{}, Teardown: teardown.Options{TermGrace: -1, KillWait: 1},
				}})
				hostedMust(t, err)
				result, err := pool.Run(t.Context(), driver.SessionConfig{Dir: t.TempDir()}, driver.Text("go"))
				if left := pool.Close(); left == nil || !strings.Contains(left.Error(), "terminal term-") {
					hostedMust(t, err)
					continue
				}
				if !errors.Is(err, teardown.ErrStillRunning) || result.Text != "done" {
					t.Errorf("Run = %q, %v", result.Text, err)
				}
				return
			}
			t.Fatal("no terminal outlived its KILL")
		})
	}
}
