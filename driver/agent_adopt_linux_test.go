package driver_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

func startProcess(t *testing.T, cmd driver.Command, stop *teardown.Options) *stdio.Process {
	t.Helper()
	proc, err := stdio.Start(teardown.Command{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env.Environ(), Limits: cmd.Limits}, stop, nil)
	hostedMust(t, err)
	return proc
}

func TestConnectOnAProcessHasWhatStartHas(t *testing.T) {
	const secret = "a-plain-looking-value"
	t.Setenv("WITHHELD", "leaked")
	stub := stubtest.New(t, stubagent.Scenario{
		OnStart: stubagent.Steps{stubagent.Stderr("early " + secret + "\n")}, On: hostedOrders(nil), IgnoreEOF: true,
		Turn: stubagent.Steps{stubagent.Stderr("late\n")},
	})
	cmd := stub.Command()
	cmd.Env.Unset, cmd.Env.Set["SOME_API_KEY"], cmd.Env.Set["GIVEN"] = []string{"WITHHELD"}, secret, "given"
	var stderr strings.Builder
	var output []string
	var kinds []driver.EventKind
	signals := 0
	stop := teardown.Options{ExitGrace: time.Millisecond, OnSignal: func(teardown.Signal) { signals++ }}
	agent, err := driver.Connect(t.Context(), startProcess(t, cmd, &stop), &driver.Options{
		Teardown: stop, Terminals: &driver.Terminals{}, Stderr: &stderr,
		OnOutput: func(o driver.Output) { output = append(output, o.Text) },
		OnEvent:  func(e driver.Event) { kinds = append(kinds, e.Kind) },
	})
	hostedMust(t, err)
	defer agent.Close()
	r := &hostedRig{t: t, stub: stub, agent: agent}
	r.session, err = agent.NewSession(t.Context(), driver.SessionConfig{})
	hostedMust(t, err)
	hostedEqual(t, "a terminal's environment", r.run(acp.CreateTerminalRequest{Command: "echo $GIVEN$WITHHELD"}).Output, "given\n")
	_, err = r.session.Run(t.Context(), driver.Text("go"))
	hostedMust(t, err, agent.Close())

	hostedEqual(t, "stderr", []string{stderr.String(), agent.Stderr()}, []string{"early " + secret + "\nlate\n", "early [redacted]\nlate\n"})
	hostedEqual(t, "output", output, []string{"early [redacted]", "late"})
	events := len(kinds) - len(slices.DeleteFunc(slices.Clone(kinds), func(k driver.EventKind) bool { return k == driver.EventSignal }))
	if kinds[0] != driver.EventSpawn || events == 0 || events != signals {
		t.Errorf("the events are %v, with %d calls of OnSignal", kinds, signals)
	}
}

func TestConnectOnAProcessHasItsLimits(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Child{}, stubagent.Hang{}}})
	_, err := driver.Connect(t.Context(), startProcess(t, stub.Command(), nil), &driver.Options{MaxMessageBytes: 10})
	wantErr(t, err, driver.ErrMessageTooLarge)

	cmd := stub.Command()
	cmd.Limits.Processes = 1
	_, err = driver.Connect(t.Context(), startProcess(t, cmd, nil), &driver.Options{Remote: &driver.Remote{}})
	wantWords(t, err, "cannot limit")

	limited := false
	agent, err := driver.Connect(t.Context(), startProcess(t, cmd, nil), &driver.Options{
		OnEvent: func(e driver.Event) { limited = limited || e.Kind == driver.EventLimit },
	})
	hostedMust(t, err)
	session, err := agent.NewSession(t.Context(), driver.SessionConfig{})
	hostedMust(t, err)
	_, err = session.Run(t.Context(), driver.Text("go"))
	hostedMust(t, agent.Close())
	if _, ok := errors.AsType[*teardown.LimitError](err); !ok || !limited {
		t.Errorf("Run = %v; there was an EventLimit: %v", err, limited)
	}
}
