//go:build linux

package integration_test

import (
	"context"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func startReuseStub(t *testing.T, scenario stubagent.Scenario, termGrace time.Duration) *driver.Agent {
	t.Helper()
	return stubtest.New(t, scenario).Start(&driver.Options{Teardown: teardown.Options{ExitGrace: time.Minute, TermGrace: termGrace}})
}

// An heir takes a dead leader's PID, as a child of the same host that leads a
// group. Either dies of TERM or KILL. finish lets it exit, and says how it did.
type heir func(t *testing.T) (pid int, finish func() teardown.ExitStatus)

func strangerHeir(t *testing.T) (int, func() teardown.ExitStatus) {
	cmd := exec.Command("cat")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid, func() teardown.ExitStatus {
		stdin.Close()
		_ = cmd.Wait()
		if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
			return teardown.ExitStatus{Code: -1, Signal: "SIGKILL"}
		}
		return teardown.ExitStatus{Code: cmd.ProcessState.ExitCode()}
	}
}

func siblingHeir(t *testing.T) (int, func() teardown.ExitStatus) {
	agent := startReuseStub(t, stubagent.Scenario{}, time.Minute)
	return agent.PID(), func() teardown.ExitStatus {
		// A turn gives a signal that was caught the time to take effect.
		if session, err := agent.NewSession(t.Context(), driver.SessionConfig{}); err == nil {
			_, _ = session.Run(t.Context(), driver.Text("still there?"))
		}
		report, err := agent.Shutdown(t.Context())
		if err != nil {
			t.Error(err)
		}
		return report.Exit
	}
}

// deadLeader returns an agent that has exited by itself, and whose PID is free.
// It leaves a daemon that ignores TERM. With a host that calls wait4(-1), the
// teardown is still under way, with its KILL yet to come.
func deadLeader(t *testing.T, hostWaits bool) *driver.Agent {
	t.Helper()
	grace := 10 * time.Millisecond
	if hostWaits {
		grace = time.Hour
	}
	agent := startReuseStub(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Child{Stubborn: true, Setsid: true}, stubagent.End("end_turn"), stubagent.Exit(0),
	}}, grace)
	if _, err := runTurn(t, agent); err != nil {
		t.Fatal(err)
	}
	if !hostWaits {
		<-agent.Done()
	} else if pid, err := syscall.Wait4(-1, nil, 0, nil); pid != agent.PID() {
		t.Fatalf("wait4(-1) gave %d, %v; want the leader, %d", pid, err, agent.PID())
	}
	return agent
}

// inherit gives a dead leader's PID to an heir, closes the dead agent twice, runs
// then, and returns how the heir ended.
func inherit(t *testing.T, start heir, hostWaits bool, then func(pid int)) teardown.ExitStatus {
	t.Helper()
	hurry, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 { // a new thread may take the number first
		agent := deadLeader(t, hostWaits)
		if err := nstest.NextPID(agent.PID()); err != nil {
			t.Fatal(err)
		}
		pid, finish := start(t)
		report, err := agent.Shutdown(hurry)
		if err != nil || report.GroupSignals != 0 || len(report.Swept) != 1 {
			t.Errorf("got %+v, %v; want no group signal and the daemon swept", report, err)
		}
		if err := agent.Close(); err != nil {
			t.Errorf("second Close: %v", err)
		}
		if pid == agent.PID() {
			then(pid)
			return finish()
		}
		finish()
	}
	t.Fatal("the heir never got the leader's PID")
	return teardown.ExitStatus{}
}

func TestCloseSparesWhoeverTakesTheLeadersPID(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	for heirName, start := range map[string]heir{"stranger": strangerHeir, "sibling": siblingHeir} {
		for hostName, hostWaits := range map[string]bool{"plain host": false, "host that calls wait4(-1)": true} {
			t.Run(heirName+", "+hostName, func(t *testing.T) {
				if got := inherit(t, start, hostWaits, func(int) {}); !got.Success() {
					t.Errorf("the heir %v", got)
				}
			})
			t.Run(heirName+", "+hostName+", unguarded control", func(t *testing.T) {
				got := inherit(t, start, hostWaits, func(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) })
				wantSame(t, "how the heir ended", teardown.ExitStatus{Code: -1, Signal: "SIGKILL"}, got)
			})
		}
	}
}
