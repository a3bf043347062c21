package teardown

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

func TestMembersDescribeTheLiveTree(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		began := time.Now()
		s := startLimited(t, `$USE hold=50 burn=100 listen & read _; `+daemon+linger, Limits{}, nil, opts)
		port, _ := strconv.Atoi(s.line())
		server := s.ready(1)[0]
		s.stdin.Close()
		s.wantMembers(s.PID(), server, s.ready(2)[0])

		m := s.member(server)
		equal(t, s.PID(), m.Parent)
		equal(t, []string{"hold=50", "burn=100", "listen"}, m.Command[1:])
		equal(t, []int{port}, m.Ports)
		between(t, "its memory", m.MemoryBytes, 50*mib, 100*mib)
		between(t, "its CPU time", m.CPUSeconds, 0.08, 10)
		between(t, "its birth", m.Started.Sub(began).Seconds(), -0.05, time.Since(began).Seconds())
		equal(t, nil, s.member(s.PID()).Ports)

		s.stop()
		s.wantMembers()
	})
}

func TestEndTakesDescendantsAndKeepsTheRest(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.TermGrace = brief
		// The server has a child that ignores TERM, and an orphan in its session.
		server := `setsid sh -c 'echo $$; sh -c "trap \"\" TERM; echo \$\$; exec cat <&2" & (sh -c "echo \$\$; exec cat <&2" &); echo $$; exec cat <&2' & `
		s := startLimited(t, inGroup+`read _; `+server+`exec cat <&2`, Limits{}, nil, opts)
		sibling := s.ready(1)[0]
		s.stdin.Close()
		chosen := s.member(s.ready(1)[0])
		want := s.ready(3)

		ended, err := s.End(t.Context(), chosen)
		equal(t, nil, err)
		equal(t, want, pidsOf(ended))
		s.wantMembers(s.PID(), sibling)

		ended, err = s.End(t.Context(), chosen)
		equal(t, nil, err)
		equal(t, nil, ended)
	})
}

func TestEndRefusesWhatIsNotItsToEnd(t *testing.T) {
	s := startLimited(t, inGroup+linger, Limits{}, nil, Options{})
	other := startLimited(t, inGroup+linger, Limits{}, nil, Options{})
	child, stranger := s.member(s.ready(2)[0]), other.member(other.ready(2)[0])
	for want, m := range map[string]Member{"bare number": {PID: child.PID}, "is the leader": s.member(s.PID()), "not in this tree": stranger} {
		_, err := s.End(t.Context(), child, m)
		contains(t, errorText(err), want)
	}
	equal(t, nil, s.sent())
	s.wantMembers(s.PID(), child.PID)
	other.wantMembers(other.PID(), stranger.PID)
}

func TestEndReportsWhatItCouldNotEnd(t *testing.T) {
	refusing := faults{member: always(syscall.EPERM)}.system()
	refusing.sampler = meter.New(refusing.Kernel, proc.NativeGauge{})
	other := startOn(t, refusing, sh(inGroup+linger), Options{TermGrace: -1, KillWait: brief})
	_, err := other.End(t.Context(), limited{shell: other}.member(other.ready(2)[0]))
	if !errors.Is(err, ErrStillRunning) {
		t.Errorf("End = %v, want ErrStillRunning", err)
	}
}

func TestNeitherEndNorALimitReachesARecycledPID(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	s := startLimited(t, `while :; do sh -c 'echo $$; read _'; echo $$; read _; done`, Limits{}, nil, Options{})
	var child Member
	var heir *shell
	// One of our own threads may take the number, and keep it.
	for try := 0; heir == nil || heir.PID() != child.PID; try++ {
		if try == 20 {
			t.Fatal("no process got the PID")
		} else if try > 0 {
			_, _ = s.stdin.WriteString("\n")
		}
		child = s.member(s.ready(1)[0])
		_, _ = s.stdin.WriteString("\n")
		s.ready(1)
		if err := nstest.NextPID(child.PID); err != nil {
			t.Fatal(err)
		}
		heir = startShell(t, linger, Options{})
	}
	heir.ready(1)
	ended, err := s.End(t.Context(), child)
	equal(t, nil, err)
	equal(t, nil, ended)
	equal(t, true, errors.Is(s.account.kill(child.id), syscall.ESRCH))
	s.wantMembers(s.PID())
	heir.wantLingering()
}

func TestMarkTellsLaterBirthsFromEarlierOnes(t *testing.T) {
	// A round takes less than the tick in which Linux counts births.
	s := startLimited(t, `while read _; do `+inGroup+`done`, Limits{}, nil, Options{})
	var marks []Mark
	var pids []int
	for range 10 {
		marks = append(marks, s.Mark())
		if _, err := s.stdin.WriteString("\n"); err != nil {
			t.Fatal(err)
		}
		pids = append(pids, s.ready(1)[0])
	}
	for born, pid := range pids {
		m := s.member(pid)
		for taken, mark := range marks {
			if got := mark.Precedes(m); got != (taken <= born) {
				t.Errorf("mark %d precedes process %d: %v", taken, born, got)
			}
		}
	}
}

func TestInspectCountsProcessesAndMemory(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.StateDir = t.TempDir()
		s := startLimited(t, `$USE hold=50 & `+daemon+linger, Limits{}, nil, opts)
		s.ready(3)
		findings, err := Inspect(t.Context(), opts.StateDir, nil)
		if err != nil || len(findings) != 1 {
			t.Fatalf("Inspect = %v, %v", findings, err)
		}
		equal(t, 3, findings[0].Processes)
		between(t, "the memory", findings[0].MemoryBytes, 50*mib, 100*mib)
		equal(t, opts.Keeper, findings[0].OwnerPID != os.Getpid())
	})
}
