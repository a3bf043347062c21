package teardown

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"github.com/acpdrive/acpdrive/teardown/internal/scan"
	"golang.org/x/sys/unix"
)

func init() {
	if os.Getenv(helperEnv) == "headless" {
		runtime.LockOSThread() // keeps the helper on the main thread
	}
	helpers["headless"] = func() {
		go func() {
			fmt.Println(os.Getpid())
			_, _ = os.Stderr.Read(make([]byte, 1))
			syscall.Exit(0)
		}()
		_, _, _ = syscall.Syscall(unix.SYS_EXIT, 0, 0, 0)
	}
}

func TestSweepEndsWhatOutlivesTheLeader(t *testing.T) {
	for name, script := range map[string]string{
		"by session": `(env -i sh -c '` + linger + `' &); `,
		"by marker":  daemon,
		"by descent": scrubbedChild,
		// The daemon has the marker; the orphan in its session has nothing.
		"by a member's session": `(setsid sh -c '(env -i sh -c "echo \$\$; exec cat <&2" &); exec cat <&2' &); `,
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, opts Options) {
				opts.ExitGrace = never
				s := startShell(t, script+untilHangup, opts)
				survivor := s.ready(2)[0]
				report := s.stop()
				equal(t, 0, report.GroupSignals)
				equal(t, evidenceOf(opts), report.Evidence)
				contains(t, fmt.Sprint(report.Swept), fmt.Sprint("pid ", survivor))
			})
		})
	}
}

func TestEarlyExitIsSweptWithoutStop(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.TermGrace = brief
		s := startShell(t, stubbornChild+untilHangup+"exit 4", opts)
		child := s.ready(2)[0]
		s.stdin.Close()
		await(t, "Done", s.Done())
		s.wantEmpty()
		equal(t, []Signal{{child, "SIGTERM", false}, {child, "SIGCONT", false}, {child, "SIGKILL", false}}, s.sent())
		report := s.stop()
		equal(t, []int{child}, pidsOf(report.Swept))
		equal(t, StepNone, report.EndedBy)
		contains(t, s.logged(), "KILL", fmt.Sprint("pid=", child))
	})
}

func TestLingerPutsTheSweepOffUntilStop(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		cmd := sh(inGroup + untilHangup)
		cmd.Linger = true
		s := startOn(t, native, cmd, opts)
		child := s.ready(2)
		s.stdin.Close()
		await(t, "Exited", s.Exited())
		// A whole teardown of another tree is time enough for a sweep to show.
		await(t, "another teardown", startShell(t, "true", opts).Done())
		s.wantLingering()
		report := s.stop()
		equal(t, child, pidsOf(report.Swept))
		equal(t, 0, report.GroupSignals)
	})
}

func TestExitedComesBeforeTheSweepEnds(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startShell(t, stubbornChild+untilHangup+"exit 4", opts)
		s.ready(2)
		s.stdin.Close()
		await(t, "Exited", s.Exited())
		equal(t, ExitStatus{Code: 4}, s.ExitStatus())
		s.wantLingering() // the survivor has its grace
		equal(t, false, isClosed(s.Done()))
	})
}

func TestToolInItsOwnSessionGetsTermWhileTheLeaderLives(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		// The leader exits only after its tool has.
		s := startShell(t, `setsid sh -c '`+linger+`' & trap "" TERM; echo $$; wait`, opts)
		tool := s.ready(2)
		equal(t, tool, pidsOf(s.stop().Swept))
	})
}

func TestWhatASurvivorStartsAsItDiesIsSwept(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace, opts.TermGrace = never, time.Second
		s := startShell(t, `sh -c 'trap "setsid cat <&2 & exit" TERM; cat <&2 & echo $$; wait' & `+untilHangup, opts)
		s.ready(2)
		s.stop()
	})
}

func TestSweepSparesSiblingsAndStrangers(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startShell(t, daemon+linger, opts)
		sibling := startShell(t, daemon+linger, opts)
		s.ready(2)
		sibling.ready(2)
		stranger := exec.Command("cat")
		stdin, _ := stranger.StdinPipe()
		if err := stranger.Start(); err != nil {
			t.Fatal(err)
		}
		equal(t, 1, len(s.stop().Swept))
		stdin.Close()
		if err := stranger.Wait(); err != nil {
			t.Errorf("the stranger: %v", err)
		}
		equal(t, 1, len(sibling.stop().Swept))
	})
}

func TestKeepSurvivorsLeavesDaemons(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.KeepSurvivors = true
		s := startShell(t, daemon+linger, opts)
		s.ready(2)
		report, err := s.Stop(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		equal(t, byTerm, report.Exit)
		equal(t, EvidenceNone, report.Evidence)
		s.wantLingering()
	})
}

// This is the limit of a scan, and the control for the keeper's test.
func TestScanMissesAScrubbedDaemon(t *testing.T) {
	s := startShell(t, scrubbedDaemon+linger, Options{})
	s.ready(2)
	if report, err := s.Stop(t.Context()); err != nil || report.Evidence != EvidenceScan {
		t.Fatalf("got %+v, %v", report, err)
	}
	s.wantLingering()
}

func TestProcessWhoseMainThreadExitedIsASurvivor(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		cmd := sh(`(setsid "$0" &); ` + linger)
		cmd.Args, cmd.Env = append(cmd.Args, os.Args[0]), helperCommand("headless").Env
		s := startOn(t, native, cmd, opts)
		headless := s.ready(2)
		eventually(t, "the main thread to exit", func() bool { return stateOf(headless[0]) == "Z" })
		equal(t, headless, pidsOf(s.stop().Swept))
	})
}

func TestOuterDriverFindsWhatAnInnerOneLeft(t *testing.T) {
	// The inner host gives its agent an empty environment, and keeps survivors.
	s := startOn(t, native, helperCommand("host", "keep", daemon), Options{})
	s.ready(2)
	equal(t, 1, len(s.stop().Swept))
}

func TestMarkerKeepsOuterTreesAndDropsForeignOnes(t *testing.T) {
	t.Setenv(proc.MarkerEnv, "f.outer")
	env := proc.Marker("0.inner").AddTo([]string{"A=1", proc.MarkerEnv + "=0.sibling"})
	equal(t, []proc.Marker{"f.outer", "0.inner"}, proc.ParseMarkers([]byte(strings.Join(env, "\x00"))))
}

func TestMarkerNamesTheStateFolderUnderEverySpelling(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(dir+"/state", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	folder := func(dir string) string {
		m, err := receipt.NewMarker(dir)
		if err != nil {
			t.Fatal(err)
		}
		folder, _ := m.Split()
		return folder
	}
	equal(t, folder(dir+"/state"), folder(dir+"/link/"))
	if folder(dir+"/state") == folder(dir+"/other") {
		t.Error("two folders have one id")
	}
}

func TestProcessNameCannotForgeItsStat(t *testing.T) {
	const name = ") Z 1 1 1 (\n"
	s := startShell(t, `setsid sh -c 'printf "`+name+`" >/proc/$$/comm; echo $$; read _ <&2' & `+linger, Options{})
	pid := s.ready(2)[0]
	equal(t, []Survivor{{PID: pid, Name: name, Signal: "SIGTERM"}}, s.stop().Swept)
}

func TestHostAsPID1TakesNoZombieForASurvivor(t *testing.T) {
	if !nstest.IsolateAsInit(t) {
		return
	}
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace = never
		s := startShell(t, `(true &); `+inGroup+daemon+untilHangup, opts)
		survivors := s.ready(3)
		report := s.stop()
		equal(t, evidenceOf(opts), report.Evidence)
		if !opts.Keeper {
			equal(t, "Z", stateOf(survivors[0]))
		}
	})
}

func TestProcOfAnotherNamespaceIsRefused(t *testing.T) {
	if !nstest.IsolateAsInit(t) {
		return
	}
	if err := unix.Unmount("/proc", unix.MNT_DETACH); err != nil {
		t.Fatal(err)
	}
	s := startShell(t, linger, Options{})
	s.ready(1)
	report := s.stopUnverified("another PID namespace")
	s.wantEmpty()
	equal(t, byTerm, report.Exit)
	equal(t, EvidenceNone, report.Evidence)
	_, err := withoutPidfds.Open(os.Getpid())
	contains(t, fmt.Sprint(err), "another PID namespace")
}

var withoutPidfds = proc.Linux{Pidfds: func() bool { return false }}

func TestTeardownWorksWithoutPidfds(t *testing.T) {
	sys := newSystem(withoutPidfds)
	s := startOn(t, sys, sh(daemon+stubborn), Options{TermGrace: brief})
	daemon := s.ready(2)
	report := s.stop()
	equal(t, byKill, report.Exit)
	equal(t, daemon, pidsOf(report.Swept))
}

// countingKernel notes what a scan reads.
type countingKernel struct {
	proc.Kernel
	gate sync.RWMutex // listing waits while it is locked
	read sync.Map     // of PIDs
}

func (k *countingKernel) List() ([]proc.Entry, bool, error) {
	k.gate.RLock()
	defer k.gate.RUnlock()
	return k.Kernel.List()
}

func (k *countingKernel) Inspect(pid int) (proc.Info, error) {
	k.read.Store(pid, true)
	return k.Kernel.Inspect(pid)
}

func TestScanReadsAnOlderProcessOnlyOnce(t *testing.T) {
	older := startShell(t, linger, Options{})
	older.ready(1)
	born, err := native.Inspect(older.PID())
	if err != nil {
		t.Fatal(err)
	}
	k := &countingKernel{Kernel: proc.Native()}
	sys := newSystem(k)
	for _, wantRead := range []bool{true, false} {
		k.read.Clear()
		if _, err := sys.Scan(scan.Query{Marker: "none", Since: born.Start + 1}); err != nil {
			t.Fatal(err)
		}
		_, read := k.read.Load(older.PID())
		equal(t, wantRead, read)
	}
}

func TestSurvivorOnAnOlderProcessesPIDIsFound(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	older := startShell(t, linger, Options{})
	older.ready(1)
	born, _ := native.Inspect(older.PID())
	sys := newSystem(proc.Native())
	var s *shell
	eventually(t, "a later clock tick", func() bool {
		s = startOn(t, sys, sh(fmt.Sprintf(`read _; echo %d >/proc/sys/kernel/ns_last_pid; setsid sh -c '%s' & read _`, older.PID()-1, linger)), Options{})
		info, _ := native.Inspect(s.PID())
		return info.Start > born.Start
	})
	if _, err := sys.Scan(scan.Query{Marker: "none"}); err != nil { // remembers it as old
		t.Fatal(err)
	}
	older.stop()
	_, _ = s.stdin.WriteString("go\n")
	equal(t, []int{older.PID()}, s.ready(1))
	s.stdin.Close()
	await(t, "Done", s.Done())
	equal(t, []int{older.PID()}, pidsOf(s.stop().Swept))
}

func TestStuckScanDoesNotHangStop(t *testing.T) {
	k := &countingKernel{Kernel: proc.Native()}
	sys := newSystem(k)
	sys.Timeout = brief
	k.gate.Lock()
	defer k.gate.Unlock()
	s := startOn(t, sys, sh(linger), Options{})
	s.ready(1)
	equal(t, EvidenceNone, s.stopUnverified(scan.ErrStuck.Error()).Evidence)
	s.wantEmpty()
}

func TestStrangerThatIsStuckDoesNotStopTheSweep(t *testing.T) {
	var stuck, reads atomic.Int64
	sys := inspector{onMarkers: func(pid int) error {
		if int64(pid) == stuck.Load() {
			reads.Add(1)
			<-t.Context().Done()
		}
		return nil
	}}.system()
	sys.Timeout = 4 * time.Second
	trees := []*shell{startOn(t, sys, sh(daemon+linger), Options{}), startOn(t, sys, sh(daemon+linger), Options{})}
	stranger := startShell(t, linger, Options{})
	stuck.Store(int64(stranger.PID()))
	for _, s := range trees {
		daemon := s.ready(2)
		report := s.stopUnverified(fmt.Sprint("process ", stranger.PID(), " hangs"))
		s.wantEmpty()
		equal(t, daemon, pidsOf(report.Swept))
		equal(t, EvidenceNone, report.Evidence)
	}
	equal(t, 1, reads.Load())
}
