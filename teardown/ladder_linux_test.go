package teardown

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
)

func TestEarlyExitGetsNoSignal(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startShell(t, "exit 3", opts)
		await(t, "Done, without Stop", s.Done())
		equal(t, Report{PID: s.PID(), Exit: ExitStatus{Code: 3}, EndedBy: StepNone, Evidence: evidenceOf(opts)}, s.stop())
		equal(t, nil, s.sent())
		if _, err := os.Stat(procPath(s.PID(), "")); err == nil {
			t.Error("the leader was not reaped")
		}
	})
}

func TestHangupEndsAPoliteLeaderWithoutTheWait(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace = never
		s := startShell(t, untilHangup+"exit 0", opts)
		equal(t, fmt.Sprint(s.PID()), s.line())
		equal(t, unknownExit, s.ExitStatus())
		equal(t, Report{PID: s.PID(), EndedBy: StepHangup, Evidence: evidenceOf(opts)}, s.stop())
		equal(t, nil, s.sent())
	})
}

func TestBlockedHangupHoldsNothingUp(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace = brief
		cmd := sh(linger)
		cmd.Hangup = func() { <-t.Context().Done() }
		s := startOn(t, native, cmd, opts)
		s.ready(1)
		equal(t, StepTerm, s.stop().EndedBy)
	})
}

func TestBlockedHookHoldsNoSignalUp(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		// Their signals are more than a keeper's socket holds.
		const n = 200
		unblock := make(chan struct{})
		opts.TermGrace, opts.KillWait = brief, timeout
		opts.OnSignal = func(Signal) { <-unblock }
		s := startShell(t, fmt.Sprintf(`trap "" TERM; for _ in $(seq %d); do setsid cat <&2 & done; `, n)+linger, opts)
		func() {
			defer close(unblock)
			s.ready(1)
			s.begin()
			s.wantEmpty()
			await(t, "Exited", s.Exited())
			equal(t, false, isClosed(s.Done()))
		}()
		report := s.stop()
		equal(t, evidenceOf(opts), report.Evidence)
		equal(t, []Signal{{s.PID(), "SIGTERM", true}, {s.PID(), "SIGCONT", true}}, s.sent()[:2])
	})
}

func TestChildThatLeavesTheGroupOnHangupGetsTerm(t *testing.T) {
	const leaves = `exec 3<&0; sh -c 'echo $$; read _ <&3; exec setsid cat <&2' & `
	s := startShell(t, leaves+linger, Options{ExitGrace: 10 * brief})
	s.ready(2)
	s.stop() // the grace never ends, so only TERM can have done it
}

// A parent hears of a traced child's stops through the calls that tell of exits.
func TestLeaderStoppedUnderTraceIsNotTakenForDead(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.TermGrace = brief
		cmd := sh(linger)
		cmd.SysProcAttr = func(attr *syscall.SysProcAttr) { attr.Ptrace = true }
		s := startOn(t, native, cmd, opts)
		eventually(t, "the stop", func() bool { return stateOf(s.PID()) == "t" })
		s.begin()
		await(t, "Done", s.Done())
		equal(t, Report{PID: s.PID(), Exit: byKill, EndedBy: StepKill, GroupSignals: 3, Evidence: evidenceOf(opts)}, s.stop())
		wantNoChild(t)
	})
}

func TestGroupGetsTermOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		// The stubborn child outlives the leader, and so meets the sweep too.
		opts.TermGrace = 10 * brief
		s := startShell(t, inGroup+stubbornChild+linger, opts)
		s.ready(3)
		report := s.stop()
		equal(t, byTerm, report.Exit)
		equal(t, 1, len(report.Swept))
		for _, sent := range s.sent() {
			if !sent.Group && sent.Name != "SIGKILL" {
				t.Errorf("the group's TERM was repeated: %+v", sent)
			}
		}
	})
}

func procPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// statField returns field n of /proc/PID/stat, from 3 on, or "" if the process is gone.
func statField(pid, n int) string {
	text, _ := os.ReadFile(procPath(pid, "stat"))
	if fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:]); n-3 < len(fields) {
		return string(fields[n-3])
	}
	return ""
}

func stateOf(pid int) string { return statField(pid, 3) }

func TestIgnoredTermEndsInALoggedKill(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace, opts.TermGrace = -1, brief
		s := startShell(t, stubborn, opts)
		s.ready(1)
		pid := s.PID()
		equal(t, Report{PID: pid, Exit: byKill, EndedBy: StepKill, GroupSignals: 3, Evidence: evidenceOf(opts)}, s.stop())
		equal(t, []Signal{{pid, "SIGTERM", true}, {pid, "SIGCONT", true}, {pid, "SIGKILL", true}}, s.sent())
		contains(t, s.logged(), "level=WARN", "KILL", fmt.Sprint("pid=", pid))
	})
}

func TestStoppedProcessesAreWokenToTakeTerm(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		const stops = `trap "exit 7" TERM; echo $$; kill -STOP $$; read _ <&2`
		s := startShell(t, `setsid sh -c '`+stops+`' & `+stops, opts)
		child := s.ready(2)[0]
		eventually(t, "both to stop", func() bool { return stateOf(s.PID()) == "T" && stateOf(child) == "T" })
		equal(t, ExitStatus{Code: 7}, s.stop().Exit)
	})
}

func TestEndedContextOfAnyCallerSkipsToKill(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		for _, exitGrace := range []bool{false, true} {
			waiting := make(chan struct{})
			signal := sync.OnceFunc(func() { close(waiting) })
			cmd := sh(daemon + stubbornChild + stubborn)
			opts.OnSignal = func(Signal) { signal() }
			if exitGrace {
				opts.ExitGrace, cmd.Hangup = never, signal
			}
			s := startOn(t, native, cmd, opts)
			s.ready(3)
			patient := make(chan Report)
			go func() {
				report, _ := s.Stop(context.Background())
				patient <- report
			}()
			await(t, "the wait to begin", waiting)
			report, err := s.Stop(ended())
			if err != nil {
				t.Fatal(err)
			}
			equal(t, byKill, report.Exit)
			equal(t, report, <-patient)
			s.wantEmpty()
		}
	})
}

func TestStopIsIdempotentAndConcurrent(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.TermGrace = brief
		s := startShell(t, stubborn, opts)
		s.ready(1)
		reports := make([]Report, 8)
		var wg sync.WaitGroup
		for i := range reports {
			wg.Go(func() { reports[i], _ = s.Stop(t.Context()) })
		}
		wg.Wait()
		equal(t, slices.Repeat([]Report{s.stop()}, 8), reports)
		equal(t, 3, len(s.sent()))
	})
}

// No leader can exit until every one of them has had its TERM.
func TestStopAllSignalsAllAtOnce(t *testing.T) {
	const n = 20
	var termed sync.WaitGroup
	termed.Add(n)
	var shells []*shell
	var ps []*Process
	for i := range n {
		s := startShell(t, stubborn, Options{Keeper: i%10 == 0, OnSignal: func(s Signal) {
			if s.Name == "SIGTERM" {
				termed.Done()
			}
		}})
		s.ready(1)
		shells, ps = append(shells, s), append(ps, s.Process)
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	go func() { termed.Wait(); cancel() }()
	reports, err := StopAll(ctx, ps...)
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range shells {
		equal(t, Report{PID: s.PID(), Exit: byKill, EndedBy: StepKill, GroupSignals: 3, Evidence: evidenceOf(Options{Keeper: i%10 == 0})}, reports[i])
		contains(t, s.logged(), "KILL", fmt.Sprint("pid=", s.PID()))
	}
}

func TestExitStatusReadsAsASentence(t *testing.T) {
	for want, status := range map[string]ExitStatus{
		"exited with status 3":          {Code: 3},
		"killed by SIGKILL":             byKill,
		"killed by signal 40":           {Code: -1, Signal: "signal 40"},
		"exited with an unknown status": unknownExit,
	} {
		equal(t, want, status.String())
		equal(t, false, status.Success())
	}
}
