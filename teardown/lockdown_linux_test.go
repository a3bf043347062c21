package teardown

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"testing"
	"unsafe"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"golang.org/x/sys/unix"
)

// These tests change their mounts, user and system call filter, so each runs
// in a process and namespaces of its own.

func init() {
	// Like ssh-agent, it makes itself non-dumpable.
	helpers["secretive"] = func() {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
		fmt.Println(os.Getpid())
		_, _ = io.Copy(os.Stdout, os.Stderr)
	}
}

// secretive runs the helper, also for a user who may not enter its folder.
func secretive() string {
	return fmt.Sprintf("env %s=secretive /proc/%d/exe", helperEnv, os.Getpid())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mountProc(t *testing.T, options string) {
	t.Helper()
	must(t, unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, options))
}

func coverProc(t *testing.T) {
	t.Helper()
	must(t, unix.Mount("none", "/proc", "tmpfs", 0, ""))
}

func becomeNobody(t *testing.T) {
	t.Helper()
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(65534), syscall.Setuid(65534)); err != nil {
		t.Skipf("only root can become another user: %v", err)
	}
	must(t, errors.Join(os.Chdir("/"), unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0))) //nolint:usetesting // this user could not go back
}

// refuse answers a system call with EPERM, in this process and all that it
// starts, if its first argument passes the BPF test against value.
func refuse(t *testing.T, call uint32, test uint16, value uint32) {
	t.Helper()
	const load, number, firstArgument = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 0, 16
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: unix.BPF_JMP | test, K: value, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

func underHidepid(t *testing.T, test func(t *testing.T)) {
	for _, option := range []string{"hidepid=1", "hidepid=2", "hidepid=2,subset=pid"} {
		t.Run(option, func(t *testing.T) {
			if nstest.Isolate(t) {
				mountProc(t, option)
				becomeNobody(t)
				test(t)
			}
		})
	}
}

func TestKeeperEndsWhatHidepidHides(t *testing.T) {
	underHidepid(t, func(t *testing.T) {
		// One is the keeper's child already, and one becomes so during the ladder.
		s := startShell(t, `(setsid `+secretive()+` &); setsid `+secretive()+` & `+linger, Options{Keeper: true})
		hidden := s.ready(3)
		equal(t, "", stateOf(hidden[0]))
		report := s.stop()
		equal(t, hidden, pidsOf(report.Swept))
		equal(t, EvidenceKeeper, report.Evidence)
	})
}

func TestScanUnderHidepidIsUnverified(t *testing.T) {
	underHidepid(t, func(t *testing.T) {
		s := startShell(t, `setsid `+secretive()+` & `+daemon+linger, Options{})
		s.ready(3)
		equal(t, 1, len(s.stopUnverified("hidepid").Swept))
		s.wantLingering()
	})
}

func TestReapUnderHidepidClaimsNoMoreThanItSaw(t *testing.T) {
	underHidepid(t, func(t *testing.T) {
		os.Args[0] = procPath(os.Getpid(), "exe")
		a := abandon(t, `(setsid `+secretive()+` &); exec `+secretive())
		a.ready(2)
		findings, err := Reap(t.Context(), a.dir, nil)
		if err != nil || len(findings) != 1 {
			t.Fatalf("Reap = %+v, %v", findings, err)
		}
		// Only a pidfs inode and a boot id can identify the hidden leader.
		if d := findings[0]; d.Verdict != VerdictFailure {
			equal(t, VerdictOrphan, d.Verdict)
			contains(t, d.Report.Unverified, "hidepid")
			contains(t, d.Diagnostic, ErrUnverified.Error())
		}
		a.wantLingering()
	})
}

func TestSweepWithoutProcIsUnverified(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	early := startShell(t, daemon+linger, Options{})
	coverProc(t)
	state := t.TempDir()
	late := startShell(t, daemon+linger, Options{StateDir: state})
	for _, s := range []*shell{early, late} {
		s.ready(2)
		report := s.stopUnverified("/proc is not available")
		equal(t, byTerm, report.Exit)
		equal(t, EvidenceNone, report.Evidence)
		s.wantLingering()
	}
	equal(t, 1, len(receiptsIn(state)))
}

func TestKeeperNeedsNoProc(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	coverProc(t)
	opts := Options{KeeperPath: os.Args[0], StateDir: t.TempDir(), TermGrace: brief}
	s := startShell(t, scrubbedDaemon+scrubbedChild+linger, opts)
	survivors := s.ready(3)
	report := s.stop()
	equal(t, survivors, pidsOf(report.Swept))
	equal(t, EvidenceKeeper, report.Evidence)
	contains(t, fmt.Sprint(report.Degraded), "no boot id")
	equal(t, nil, receiptsIn(opts.StateDir))

	// This host must find its own binary to have a keeper.
	host, s := startHost(t, "keeper", false)
	must(t, host.Process.Kill())
	s.wantEmpty()
}

func TestKeeperWithoutProcFindsAChildBelowTheLeadersPID(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	must(t, nstest.NextPID(20000))
	s := startShell(t, untilHangup+daemon+linger, Options{Keeper: true})
	s.ready(1)
	must(t, nstest.NextPID(1000))
	coverProc(t)
	fmt.Fprintln(s.stdin)
	daemon := s.ready(2)
	equal(t, daemon, pidsOf(s.stop().Swept))
}

func TestSweepWithoutDescriptors(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	kept := startShell(t, scrubbedDaemon+linger, Options{Keeper: true, TermGrace: brief})
	kept.ready(2)
	direct := startShell(t, daemon+linger, Options{TermGrace: brief, KillWait: 10 * brief})
	direct.ready(2)
	keeper, _ := strconv.Atoi(statField(kept.PID(), 4))
	for _, pid := range []int{keeper, os.Getpid()} {
		must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: 3}, nil))
	}
	equal(t, EvidenceKeeper, kept.stop().Evidence)
	direct.stopUnverified("too many open files")
	direct.wantLingering()
}

func TestTreeWithoutABootIDIsStartedAndReaped(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	mountProc(t, "subset=pid")
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.StateDir = t.TempDir()
		s := startShell(t, daemon+linger, opts)
		s.ready(2)
		reapOne(t, native, opts.StateDir, VerdictOwned)
		report := s.stop()
		equal(t, evidenceOf(opts), report.Evidence)
		contains(t, fmt.Sprint(report.Degraded), "no boot id")
		contains(t, s.logged(), "level=WARN", "no boot id")
	})
	marked := abandon(t, daemon+linger)
	marked.ready(2)
	reapOne(t, native, marked.dir, VerdictOrphan)
	marked.wantEmpty()

	// Nothing tells this leader from a stranger of a later boot.
	unmarked := abandon(t, `exec env -i sh -c '`+linger+`'`)
	unmarked.ready(1)
	reapOne(t, native, unmarked.dir, VerdictFailure, "without a boot id")
	unmarked.wantLingering()
}

func TestReceiptWrittenWithoutProcIsReapedUnverified(t *testing.T) {
	a := abandon(t, daemon+linger)
	a.ready(2)
	a.killLeader()
	a.edit(func(d *receipt.Data) { d.Realm = proc.Realm{Boot: receipt.UnknownBoot} })
	reapOne(t, native, a.dir, VerdictStale, ErrUnverified.Error(), "which PID namespace")
	a.wantEmpty()
}

func TestKeeperThatCannotBeASubreaperScans(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	refuse(t, unix.SYS_PRCTL, unix.BPF_JEQ, unix.PR_SET_CHILD_SUBREAPER)
	s := startShell(t, daemon+linger, Options{Keeper: true})
	daemon := s.ready(2)
	report := s.stop()
	equal(t, daemon, pidsOf(report.Swept))
	equal(t, EvidenceScan, report.Evidence)
	contains(t, fmt.Sprint(report.Degraded), "cannot be a subreaper")
	contains(t, s.logged(), "level=WARN", "cannot be a subreaper")
}

func TestTreeStartsWherePidfdsAreRefused(t *testing.T) {
	for lost, lockDown := range map[string]func(*testing.T){
		"CLONE_PIDFD": func(t *testing.T) { refuse(t, unix.SYS_CLONE, unix.BPF_JSET, unix.CLONE_PIDFD) },
		"no pidfds":   func(t *testing.T) { refuse(t, unix.SYS_PIDFD_OPEN, unix.BPF_JGE, 0) },
	} {
		t.Run(lost, func(t *testing.T) {
			if !nstest.Isolate(t) {
				return
			}
			lockDown(t)
			inBothModes(t, func(t *testing.T, opts Options) {
				s := startShell(t, daemon+linger, opts)
				daemon := s.ready(2)
				report := s.stop()
				equal(t, byTerm, report.Exit)
				equal(t, daemon, pidsOf(report.Swept))
				equal(t, evidenceOf(opts), report.Evidence)
				contains(t, fmt.Sprint(report.Degraded), lost)
			})
		})
	}
}
