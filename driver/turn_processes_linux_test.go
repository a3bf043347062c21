package driver_test

import (
	"errors"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func finishedTurn(t *testing.T, session *driver.Session) *driver.Turn {
	t.Helper()
	turn, err := session.Prompt(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	_, err = turn.Wait()
	hostedMust(t, err)
	return turn
}

func TestTurnEndsOnlyWhatItStarted(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{
		On:   map[string]stubagent.Steps{acp.MethodSessionNew: {stubagent.Child{}}},
		Turn: stubagent.Steps{stubagent.Child{Setsid: true, Orphan: true}},
	})
	agent, session := startWithLimits(t, stub, teardown.Limits{}, nil)
	finishedTurn(t, session)
	before := livePIDs(t, agent)
	second := finishedTurn(t, session)
	_, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	finishedTurn(t, session)
	all := livePIDs(t, agent)
	hostedEqual(t, "the number of processes", len(all), 6)

	ended, err := second.EndProcesses(t.Context())
	if err != nil || len(ended) != 1 || ended[0].PID != all[3] {
		t.Fatalf("EndProcesses = %v, %v; want the fourth of %v", ended, err, all)
	}
	hostedEqual(t, "what is left", livePIDs(t, agent), append(before, all[4:]...))
	finishedTurn(t, session)
}

func TestTurnThatOverlappedAnotherEndsNothing(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Child{}, stubagent.Say("started"), stubagent.AwaitCancel{}}})
	agent, first := startWithLimits(t, stub, teardown.Limits{}, nil)
	second, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	var turns []*driver.Turn
	for _, session := range []*driver.Session{first, second} {
		turn, err := session.Prompt(t.Context(), driver.Text("go"))
		hostedMust(t, err)
		turn.Updates()(func(acp.Update) bool { return false })
		turns = append(turns, turn)
	}
	for _, turn := range turns {
		turn.Cancel()
		<-turn.Done()
		if ended, err := turn.EndProcesses(t.Context()); !errors.Is(err, driver.ErrBusy) {
			t.Errorf("EndProcesses = %v, %v", ended, err)
		}
	}
	hostedEqual(t, "the number of processes", len(livePIDs(t, agent)), 3)
}

func TestErrorThatFollowsAKillNamesTheLimit(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Terminal{Command: hog}, stubagent.Pause("told"), stubagent.Fail{Message: "the agent behind me died"},
	}})
	killed := make(chan struct{})
	_, session := startWithLimits(t, stub, teardown.Limits{MemoryBytes: 250 << 20}, &driver.Options{
		Terminals: &driver.Terminals{}, Teardown: teardown.Options{OnLimit: func(teardown.LimitKill) { close(killed) }},
	})
	turn, err := session.Prompt(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	<-killed
	stub.Release("told")
	_, err = turn.Wait()
	_, limited := errors.AsType[*teardown.LimitError](err)
	if _, answered := errors.AsType[*acp.Error](err); !limited || !answered {
		t.Errorf("Wait = %v", err)
	}
}
