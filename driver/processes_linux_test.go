package driver_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

// hog is a shell line that holds 400 MiB until it is killed.
const hog = `mkfifo held; head -c 400M /dev/zero | tail -c 400M 1<>held; echo status $?`

func startWithLimits(t *testing.T, stub *stubtest.Stub, limits teardown.Limits, opts *driver.Options) (*driver.Agent, *driver.Session) {
	t.Helper()
	cmd := stub.Command()
	cmd.Limits = limits
	agent, err := driver.Start(t.Context(), cmd, opts)
	hostedMust(t, err)
	t.Cleanup(func() { hostedMust(t, agent.Close()) })
	session, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	return agent, session
}

func livePIDs(t *testing.T, agent *driver.Agent) (pids []int) {
	t.Helper()
	processes, err := agent.Processes()
	hostedMust(t, err)
	for _, p := range processes {
		pids = append(pids, p.PID)
	}
	return pids
}

func TestAgentSurvivesAHostedCommandThatPassesItsLimit(t *testing.T) {
	for name, keeper := range map[string]bool{"direct": false, "keeper": true} {
		t.Run(name, func(t *testing.T) {
			var kills []teardown.LimitKill
			var log strings.Builder
			agent, session := startWithLimits(t, stubtest.Load(t, "terminal"), teardown.Limits{MemoryBytes: 250 << 20}, &driver.Options{
				Terminals: &driver.Terminals{}, Teardown: teardown.Options{Keeper: keeper}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
				OnEvent: func(e driver.Event) {
					if e.Kind == driver.EventLimit {
						kills = append(kills, *e.LimitKill)
					}
				},
			})
			result, err := session.Run(t.Context(), driver.Text(hog))
			if err != nil || !strings.Contains(result.Text, "status 137") {
				t.Fatalf("Run = %+v, %v", result, err)
			}
			if used := agent.Resources(); used.PeakMemoryBytes < 250<<20 || used.CPUSeconds == 0 {
				t.Errorf("Resources = %+v", used)
			}
			report, err := agent.Shutdown(context.Background())
			hostedMust(t, err)
			if len(kills) != 1 || kills[0].Name != "tail" || !strings.Contains(log.String(), "memory limit of 250 MiB passed") {
				t.Errorf("the events are %v, and the log is %q", kills, &log)
			}
			hostedEqual(t, "the report's kills", report.LimitKills, kills)
			hostedEqual(t, "whether the CPU time is partial", report.Resources.Partial, !keeper)
		})
	}
}

func TestLimitThatEndsTheAgentFailsTheTurnAndKeepsItsText(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Say("so far"), stubagent.Child{Stubborn: true}, stubagent.Child{Setsid: true}, stubagent.Hang{},
	}})
	agent, session := startWithLimits(t, stub, teardown.Limits{Processes: 2}, nil)
	result, err := session.Run(t.Context(), driver.Text("go"))
	limit, ok := errors.AsType[*teardown.LimitError](err)
	if !ok || limit.Kill.Limit != teardown.LimitProcesses || result.Text != "so far" {
		t.Fatalf("Run = %+v, %v", result, err)
	}
	<-agent.Done()
	if !errors.Is(agent.Err(), limit) {
		t.Errorf("Err = %v", agent.Err())
	}
	stub.AwaitExit()
}

func TestAgentThatIsTooLargeFailsToStart(t *testing.T) {
	cmd := stubtest.Load(t, "hang-at-start").Command()
	cmd.Limits.MemoryBytes = 1 << 10
	_, err := driver.Start(t.Context(), cmd, nil)
	if limit, ok := errors.AsType[*teardown.LimitError](err); !ok || limit.Kill.Limit != teardown.LimitMemory {
		t.Fatalf("Start = %v", err)
	}
}

func TestProcessesHideCredentialsAndCanBeEnded(t *testing.T) {
	const secret = "sk-very-secret-0123456789"
	stub := stubtest.Load(t, "terminal")
	cmd := stub.Command()
	cmd.Env.Set["SOME_API_KEY"] = secret
	agent, err := driver.Start(t.Context(), cmd, &driver.Options{Terminals: &driver.Terminals{}})
	hostedMust(t, err)
	defer agent.Close()
	session, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	// Neither process may end before it has had its own TERM, whichever is first.
	turn, err := session.Prompt(t.Context(), driver.Text("trap exit TERM; mkfifo never; cat never; read _ <never; : "+secret))
	hostedMust(t, err)

	var processes []teardown.Member
	for !slices.ContainsFunc(processes, func(p teardown.Member) bool { return p.Name == "cat" }) {
		processes, err = agent.Processes()
		hostedMust(t, err, agent.Err())
	}
	shell := processes[1]
	if line := strings.Join(shell.Command, " "); !strings.Contains(line, "cat never") || strings.Contains(line, secret) {
		t.Errorf("the terminal's command is %q", line)
	}
	ended, err := agent.EndProcesses(t.Context(), shell)
	if err != nil || len(ended) != 2 {
		t.Errorf("EndProcesses = %v, %v", ended, err)
	}
	_, err = turn.Wait()
	hostedMust(t, err)
	hostedEqual(t, "what is left", livePIDs(t, agent), []int{agent.PID()})
}

func TestConnectedAgentHasNoProcesses(t *testing.T) {
	agent := stubtest.Load(t, "echo").Connect(nil)
	_, listErr := agent.Processes()
	_, endErr := agent.EndProcesses(t.Context())
	if !errors.Is(listErr, driver.ErrUnsupported) || !errors.Is(endErr, driver.ErrUnsupported) {
		t.Errorf("the errors are %v and %v", listErr, endErr)
	}
	hostedEqual(t, "the resources", agent.Resources(), teardown.Resources{})
}
