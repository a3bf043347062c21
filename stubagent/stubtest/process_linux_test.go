package stubtest_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

var impatient = &driver.Options{Teardown: teardown.Options{ExitGrace: -1, TermGrace: -1}}

func proc(t *testing.T, pid int, file string) string {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// status returns the last word of a line of /proc/PID/status.
func status(t *testing.T, pid int, name string) string {
	t.Helper()
	_, rest, _ := strings.Cut(proc(t, pid, "status"), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	return line[strings.LastIndex(line, "\t")+1:]
}

func ignoresTerm(t *testing.T, pid int) bool {
	t.Helper()
	mask, err := strconv.ParseUint(status(t, pid, "SigIgn"), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return mask&(1<<(syscall.SIGTERM-1)) != 0
}

func TestIgnoredTermShowsInTheKernel(t *testing.T) {
	equal(t, true, ignoresTerm(t, stubtest.Load(t, "stubborn").Start(impatient).PID()))
	equal(t, false, ignoresTerm(t, stubtest.Load(t, "ignore-eof").Start(impatient).PID()))
}

func TestChildrenAreWhatTheScenarioSaysOnceItGoesOn(t *testing.T) {
	type traits struct{ IgnoresTerm, InGroup, InSession, OwnChild, HoldsOutput, HoldsInput, HasEnv bool }
	for child, want := range map[stubagent.Child]traits{
		{}:                {InGroup: true, InSession: true, OwnChild: true, HasEnv: true},
		{Stubborn: true}:  {IgnoresTerm: true, InGroup: true, InSession: true, OwnChild: true, HasEnv: true},
		{Setpgid: true}:   {InSession: true, OwnChild: true, HasEnv: true},
		{HoldPipes: true}: {InGroup: true, InSession: true, OwnChild: true, HoldsOutput: true, HoldsInput: true, HasEnv: true},
		{Setsid: true, Orphan: true, ClearEnv: true, HoldPipes: true}: {HoldsOutput: true, HoldsInput: true},
	} {
		// The stub's own deafness to TERM must not pass to a child.
		stub := stubtest.New(t, stubagent.Scenario{IgnoreTerm: true, Turn: stubagent.Steps{child, stubagent.Say("${child}")}})
		agent := stub.Start(impatient)
		said := run(t, agent, "go").Text
		leader, pid := agent.PID(), stub.Processes()[1].PID
		equal(t, strconv.Itoa(pid), said)
		same := func(name string) bool { return status(t, pid, name) == status(t, leader, name) }
		holds := func(fd, leaders int) bool {
			got, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
			want, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", leader, leaders))
			return err == nil && got == want
		}
		equal(t, want, traits{
			ignoresTerm(t, pid), same("NSpgid"), same("NSsid"), status(t, pid, "PPid") == strconv.Itoa(leader),
			holds(1, 1), holds(3, 0), strings.Contains(proc(t, pid, "environ"), "PATH="),
		})
		stub.Kill()
	}
}

func TestChildReportsTheTermThatEndsIt(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{IgnoreEOF: true, Turn: stubagent.Steps{stubagent.Child{}}})
	agent := stub.Start(&driver.Options{Teardown: teardown.Options{ExitGrace: -1}})
	run(t, agent, "go")
	equal(t, false, stub.Processes()[1].Terminated)
	equal(t, nil, agent.Close())
	equal(t, true, stub.Processes()[1].Terminated)
}

func TestKillIsASignalAndNotAnExit(t *testing.T) {
	agent := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Kill{}}}).Start(nil)
	if _, err := start(t, agent, driver.SessionConfig{}, "go").Wait(); err == nil || !strings.Contains(err.Error(), "KILL") {
		t.Errorf("got %v", err)
	}
}
