package teardown

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// faults is the real kernel with errors in place of some signals. A hook that
// returns errSwallow makes the signal vanish, as for a process that is stuck.
type faults struct {
	kernel
	group, leader, member func(sig) error
}

var errSwallow = errors.New("swallow the signal")

func always(err error) func(sig) error { return func(sig) error { return err } }

func once(err error) func(sig) error {
	var done atomic.Bool
	return func(sig) error {
		if done.Swap(true) {
			return nil
		}
		return err
	}
}

func inject(fault, send func(sig) error, s sig) error {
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
	f.kernel = nativeKernel()
	return newSystem(f)
}

func (f faults) spawn(l launch) (child, error) {
	c, err := f.kernel.spawn(l)
	return faultyChild{c, f}, err
}

func (f faults) open(pid int) (handle, error) {
	h, err := f.kernel.open(pid)
	return faultyHandle{h, f}, err
}

type faultyChild struct {
	child
	faults faults
}

func (c faultyChild) signalGroup(s sig) error { return inject(c.faults.group, c.child.signalGroup, s) }
func (c faultyChild) signal(s sig) error      { return inject(c.faults.leader, c.child.signal, s) }

type faultyHandle struct {
	handle
	faults faults
}

func (h faultyHandle) signal(s sig) error { return inject(h.faults.member, h.handle.signal, s) }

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

// before69 is a kernel that refuses to signal a group through a pidfd.
type before69 struct{ kernel }

func (k before69) spawn(l launch) (child, error) {
	c, err := k.kernel.spawn(l)
	if c, ok := c.(*linuxChild); ok {
		c.groupFlag = 1 << 30
	}
	return c, err
}

func TestGroupIsSignalledByNumberBeforeLinux69(t *testing.T) {
	// With the sweep off, only the group's signal can end the child.
	s := startOn(t, newSystem(before69{nativeKernel()}), sh(inGroup+linger), Options{KeepSurvivors: true})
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
		h, err := linuxKernel{pidfds: func() bool { return false }}.open(os.Getpid())
		if err != nil {
			panic(err)
		}
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{})
		fmt.Println(h.gone(), errors.Is(h.signal(sigKill), syscall.EMFILE))
	}
}

func TestProcessThatCannotBeReadIsNeitherGoneNorSignalled(t *testing.T) {
	equal(t, "false true", startOn(t, native, helperCommand("blinded"), Options{}).line())
}

// elusive is a container that is never empty and never shows a member.
type elusive struct{}

func (elusive) members(func(int) bool) ([]*member, Evidence, error) { return nil, EvidenceNone, nil }

func TestContainerThatNeverEmptiesIsAnError(t *testing.T) {
	opts := &Options{TermGrace: -1, KillWait: brief}
	report := (&tree{sys: native, opts: opts.withDefaults(), container: elusive{}}).end(nil)
	contains(t, fmt.Sprint(report.err()), ErrStillRunning.Error(), "unnamed processes")
}

// thief reaps each child before its guard hears of the exit.
type thief struct{ kernel }

func (k thief) spawn(l launch) (child, error) {
	c, err := k.kernel.spawn(l)
	return stolenChild{c}, err
}

type stolenChild struct{ child }

func (c stolenChild) awaitExit() {
	_, _ = unix.Wait4(c.identity().PID, nil, 0, nil)
	c.child.awaitExit()
}

func TestECHILDSetsTheLatchAndTheSweepStillRuns(t *testing.T) {
	s := startOn(t, newSystem(thief{nativeKernel()}), sh(inGroup+untilHangup+"exit 6"), Options{})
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
