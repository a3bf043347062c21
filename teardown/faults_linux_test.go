package teardown

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

// faults is the real kernel with errors in place of some signals. A hook that
// returns errSwallow makes the signal vanish, as for a process that is stuck.
type faults struct {
	proc.Kernel
	group, leader, member func(proc.Signal) error
}

var errSwallow = errors.New("swallow the signal")

func always(err error) func(proc.Signal) error { return func(proc.Signal) error { return err } }

func once(err error) func(proc.Signal) error {
	var done atomic.Bool
	return func(proc.Signal) error {
		if done.Swap(true) {
			return nil
		}
		return err
	}
}

func inject(fault, send func(proc.Signal) error, s proc.Signal) error {
	if fault != nil {
		if err := fault(s); errors.Is(err, errSwallow) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return send(s)
}

func (f faults) system() *system {
	f.Kernel = proc.Native()
	return newSystem(f)
}

func (f faults) Spawn(l proc.Spec) (*proc.Guard, error) {
	g, err := f.Kernel.Spawn(l)
	if err != nil {
		return nil, err
	}
	return proc.NewGuard(faultyChild{g, f}), nil
}

func (f faults) Open(pid int) (proc.Handle, error) {
	h, err := f.Kernel.Open(pid)
	return faultyHandle{h, f}, err
}

// faultyChild presents a real child's guard as a child, since nothing outside
// package proc can reach the child itself.
type faultyChild struct {
	guard  *proc.Guard
	faults faults
}

func (c faultyChild) Identity() proc.Identity { return c.guard.ID }
func (c faultyChild) AwaitExit()              { c.guard.AwaitExit() }
func (c faultyChild) Close()                  { c.guard.Release() }

func (c faultyChild) Peek() (proc.Status, bool, error) {
	if c.guard.Alive() {
		return proc.UnknownStatus, false, nil
	}
	return c.guard.AwaitExit(), true, nil
}

func (c faultyChild) Wait4() (proc.Status, bool, error) {
	status, exited, err := c.Peek()
	if exited {
		c.guard.Reap()
	}
	return status, exited, err
}

func (c faultyChild) SignalGroup(s proc.Signal) error {
	return inject(c.faults.group, func(s proc.Signal) error {
		_, err := c.guard.SignalGroup(s)
		return err
	}, s)
}
func (c faultyChild) Signal(s proc.Signal) error { return inject(c.faults.leader, c.guard.Signal, s) }

type faultyHandle struct {
	proc.Handle
	faults faults
}

func (h faultyHandle) Signal(s proc.Signal) error { return inject(h.faults.member, h.Handle.Signal, s) }

func TestRefusedGroupSignalFallsBackToTheLeader(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.EPERM, syscall.ESRCH} {
		t.Run(unix.ErrnoName(errno), func(t *testing.T) {
			s := startOn(t, faults{group: always(errno)}.system(), sh(inGroup+linger), Options{})
			child := s.ready(2)
			report := s.stop()
			equal(t, byTerm, report.Exit)
			equal(t, 0, report.GroupSignals)
			equal(t, child, pidsOf(report.Swept))
			equal(t, Signal{PID: s.PID(), Name: "SIGTERM"}, s.sent()[0])
		})
	}
}

func TestEPERMInTheSweepIsTriedAgain(t *testing.T) {
	s := startOn(t, faults{member: once(syscall.EPERM)}.system(), sh(daemon+untilHangup+"exit 5"), Options{ExitGrace: never})
	daemon := s.ready(2)
	report := s.stop()
	equal(t, ExitStatus{Code: 5}, report.Exit)
	equal(t, daemon, pidsOf(report.Swept))
}

func TestSurvivorThatRefusesSignalsIsReported(t *testing.T) {
	s := startOn(t, faults{member: always(syscall.EPERM)}.system(), sh(daemon+untilHangup+"exit 5"), Options{TermGrace: brief, KillWait: brief})
	daemon := s.ready(2)
	s.stdin.Close()
	await(t, "Exited", s.Exited())
	report, err := s.Stop(t.Context())
	if !errors.Is(err, ErrStillRunning) {
		t.Fatalf("got %v, want ErrStillRunning", err)
	}
	contains(t, err.Error(), fmt.Sprint("pid ", daemon[0]), "operation not permitted")
	equal(t, ExitStatus{Code: 5}, report.Exit)
	equal(t, daemon, pidsOf(report.Remaining))
	equal(t, EvidenceNone, report.Evidence)
}

func TestLeaderThatCannotBeEndedIsReportedAndReapedLater(t *testing.T) {
	for name, test := range map[string]struct {
		faults faults
		want   Survivor
	}{
		"stuck":   {faults{group: always(errSwallow)}, Survivor{Signal: "SIGKILL"}},
		"refuses": {faults{group: always(syscall.EPERM), leader: always(syscall.EPERM)}, Survivor{Problem: "operation not permitted"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startOn(t, test.faults.system(), sh(daemon+linger), Options{TermGrace: brief, KillWait: 10 * brief})
			daemon := s.ready(2)
			report, err := s.Stop(t.Context())
			if !errors.Is(err, ErrStillRunning) {
				t.Fatalf("got %v, want ErrStillRunning", err)
			}
			test.want.PID = s.PID()
			equal(t, []Survivor{test.want}, report.Remaining)
			equal(t, daemon, pidsOf(report.Swept))
			equal(t, "", report.EndedBy)
			equal(t, false, isClosed(s.Exited()))
			contains(t, s.logged(), "could not be ended")

			s.lifeline.Close()
			await(t, "Exited", s.Exited())
			eventually(t, "the reap", func() bool { return stateOf(s.PID()) == "" })
		})
	}
}

func TestGroupIsSignalledByNumberBeforeLinux69(t *testing.T) {
	before69 := proc.Native().(proc.Linux)
	before69.GroupFlag = 1 << 30 // one that the kernel refuses
	// With the sweep off, only the group's signal can end the child.
	s := startOn(t, newSystem(before69), sh(inGroup+linger), Options{KeepSurvivors: true})
	s.ready(2)
	equal(t, byTerm, s.stop().Exit)
	equal(t, Signal{PID: s.PID(), Name: "SIGTERM", Group: true}, s.sent()[0])
}

func TestSweepOutlastsAShortageOfDescriptors(t *testing.T) {
	var tries atomic.Int64
	sys := inspector{onOpen: func(int) error {
		if tries.Add(1) <= 2*searchTries {
			return syscall.EMFILE
		}
		return nil
	}}.system()
	s := startOn(t, sys, sh(daemon+linger), Options{})
	daemon := s.ready(2)
	equal(t, daemon, pidsOf(s.stop().Swept))
}

func init() {
	helpers["blinded"] = func() {
		h, err := proc.Linux{Pidfds: func() bool { return false }}.Open(os.Getpid())
		if err != nil {
			panic(err)
		}
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{})
		fmt.Println(h.Gone(), errors.Is(h.Signal(proc.Kill), syscall.EMFILE))
	}
}

func TestProcessThatCannotBeReadIsNeitherGoneNorSignalled(t *testing.T) {
	equal(t, "false true", startOn(t, native, helperCommand("blinded"), Options{}).line())
}

// elusive is a container that is never empty and never shows a member.
type elusive struct{}

func (elusive) Members(func(int) bool) ([]proc.Member, bool, error) { return nil, false, nil }

func TestContainerThatNeverEmptiesIsAnError(t *testing.T) {
	opts := &Options{TermGrace: -1, KillWait: brief}
	report := (&tree{sys: native, opts: opts.withDefaults(), container: elusive{}}).end(nil)
	contains(t, fmt.Sprint(report.err()), ErrStillRunning.Error(), "unnamed processes")
}

// thief reaps each child before its guard sees the exit.
type thief struct{ proc.Kernel }

func (k thief) Spawn(l proc.Spec) (*proc.Guard, error) {
	g, err := k.Kernel.Spawn(l)
	if err != nil {
		return nil, err
	}
	return proc.NewGuard(stolenChild{faultyChild{guard: g}}), nil
}

type stolenChild struct{ faultyChild }

func (c stolenChild) AwaitExit() {
	_, _ = unix.Wait4(c.guard.ID.PID, nil, 0, nil)
	c.guard.AwaitExit()
}

func (c stolenChild) Peek() (proc.Status, bool, error) {
	if !c.guard.HoldsPID() {
		return c.guard.AwaitExit(), false, syscall.ECHILD
	}
	return c.faultyChild.Peek()
}

func TestECHILDStopsGroupSignalsAndTheSweepStillRuns(t *testing.T) {
	s := startOn(t, newSystem(thief{proc.Native()}), sh(inGroup+untilHangup+"exit 6"), Options{})
	child := s.ready(2)
	s.stdin.Close()
	await(t, "Done", s.Done())
	report := s.stop()
	equal(t, 0, report.GroupSignals)
	equal(t, child, pidsOf(report.Swept))
	if report.Exit != unknownExit { // before Linux 6.15 the status is lost
		equal(t, ExitStatus{Code: 6}, report.Exit)
	}
}
