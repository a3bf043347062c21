//go:build linux

package integration_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestAgentsThatExitEarlyOverlapAndGetNoSignal(t *testing.T) {
	for _, n := range []int{2, 64} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
				stubagent.Rendezvous{Dir: t.TempDir(), Count: n}, // none passes until all are in their turn
				stubagent.Sleep(2 * time.Second),
				stubagent.End(acp.StopEndTurn),
				stubagent.Exit(0),
			}})
			var signals atomic.Int64
			opts := &driver.Options{Teardown: teardown.Options{ExitGrace: time.Hour, OnSignal: func(teardown.Signal) { signals.Add(1) }}}
			var wg sync.WaitGroup
			for range n {
				agent := stub.Start(opts)
				session := openSession(t, agent, driver.SessionConfig{})
				wg.Go(func() {
					result, err := session.Run(t.Context(), driver.Text("go"))
					report, closeErr := agent.Shutdown(t.Context())
					if err != nil || closeErr != nil || !result.Completed() || report.GroupSignals != 0 || !report.Exit.Success() {
						t.Errorf("turn %+v, %v; teardown %+v, %v", result, err, report, closeErr)
					}
				})
			}
			wg.Wait()
			wantSame(t, "signals sent", 0, signals.Load())
		})
	}
}

func TestLiveAgentsChildrenGetTermThroughTheGroup(t *testing.T) {
	eachMode(t, func(t *testing.T, opts *driver.Options) {
		stub := stubtest.New(t, stubagent.Scenario{IgnoreEOF: true, Turn: stubagent.Steps{stubagent.Child{}, stubagent.Child{}}})
		// With no sweep, only the group's signal can reach the children.
		opts.Teardown.ExitGrace, opts.Teardown.TermGrace, opts.Teardown.KeepSurvivors = -1, time.Hour, true
		agent := stub.Start(opts)
		if _, err := runTurn(t, agent); err != nil {
			t.Fatal(err)
		}
		report, err := agent.Shutdown(t.Context())
		if err != nil || report.EndedBy != teardown.StepTerm {
			t.Errorf("teardown %+v, %v; want an end by TERM", report, err)
		}
		stub.AwaitExit()
		children := stub.Processes()[1:]
		wantSame(t, "children that got TERM", []bool{true, true}, []bool{children[0].Terminated, children[1].Terminated})
	})
}

func ignoresTerm(t *testing.T, pid int) bool {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Fatal(err)
	}
	mask, err := strconv.ParseUint(string(regexp.MustCompile(`SigIgn:\s*(\w+)`).FindSubmatch(status)[1]), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return mask&(1<<(syscall.SIGTERM-1)) != 0
}

func TestAgentThatIgnoresTermIsKilledAfterTheGrace(t *testing.T) {
	eachMode(t, func(t *testing.T, opts *driver.Options) {
		const grace = 200 * time.Millisecond
		var log logBook
		var story []string
		opts.Logger, opts.Teardown.ExitGrace, opts.Teardown.TermGrace = log.logger(slog.LevelWarn), -1, grace
		opts.OnEvent = func(e driver.Event) {
			if story = append(story, string(e.Kind)); e.Signal != nil {
				story[len(story)-1] = e.Signal.Name
			}
		}
		// The stub sets its signals before it answers the handshake.
		agent := stubtest.New(t, stubagent.Scenario{IgnoreEOF: true, IgnoreTerm: true}).Start(opts)
		if !ignoresTerm(t, agent.PID()) {
			t.Fatal("the kernel says that the agent does not ignore TERM")
		}
		began := time.Now()
		report, err := agent.Shutdown(t.Context())
		if took := time.Since(began); err != nil || took < grace || report.EndedBy != teardown.StepKill || report.Exit.Signal != "SIGKILL" {
			t.Errorf("teardown %+v, %v after %v; want KILL after the grace", report, err, took)
		}
		wantSame(t, "events", []string{"spawn", "handshake", "SIGTERM", "SIGCONT", "SIGKILL", "sweep", "exit"}, story)
		if text := log.String(); !strings.Contains(text, "WARN") || !strings.Contains(text, "KILL") || !strings.Contains(text, fmt.Sprint("pid=", agent.PID())) {
			t.Errorf("the log is %q, want a warning of the KILL with the PID", text)
		}
	})
}

func TestAgentsShareOneDeadline(t *testing.T) {
	const n = 8
	// No agent may be killed until every one has been sent TERM, which a
	// teardown of one after another would never get to.
	var terms sync.WaitGroup
	terms.Add(n)
	opts := &driver.Options{Teardown: teardown.Options{ExitGrace: -1, TermGrace: time.Hour, OnSignal: func(s teardown.Signal) {
		if s.Name == "SIGTERM" {
			terms.Done()
		}
	}}}
	stub := stubtest.New(t, stubagent.Scenario{IgnoreEOF: true, IgnoreTerm: true})
	var agents []*driver.Agent
	for range n {
		agents = append(agents, stub.Start(opts))
	}
	ctx, kill := context.WithCancel(t.Context())
	go func() {
		terms.Wait()
		kill()
	}()
	reports, err := driver.ShutdownAll(ctx, agents...)
	for i, report := range reports {
		if err != nil || report.PID != agents[i].PID() || report.EndedBy != teardown.StepKill {
			t.Errorf("agent %d: %+v, %v", i, report, err)
		}
	}
}
