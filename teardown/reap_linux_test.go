package teardown

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"golang.org/x/sys/unix"
)

func init() {
	// Its arguments are Options as JSON, a count, and a command. It starts that
	// many trees and dies as if by the OOM killer.
	helpers["doomed host"] = func() {
		var opts Options
		n, err := strconv.Atoi(os.Args[2])
		if err := errors.Join(err, json.Unmarshal([]byte(os.Args[1]), &opts)); err != nil {
			panic(err)
		}
		cmd := helperCommand("port holder", os.Args[4:]...)
		cmd.Path, cmd.Stdout, cmd.Stderr = os.Args[3], os.Stdout, os.Stderr
		for range n {
			if _, err := Start(cmd, &opts); err != nil {
				panic(err)
			}
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	helpers["reaper"] = func() {
		findings, err := Reap(context.Background(), os.Args[1], &ReapOptions{TermGrace: brief})
		fmt.Println(findings, err)
	}
	helpers["port holder"] = func() {
		signal.Ignore(syscall.SIGTERM)
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		defer l.Close()
		fmt.Println(l.Addr())
		_, _ = os.Stderr.Read(make([]byte, 1))
	}
}

// abandoned is trees whose host is dead, with their state folder.
type abandoned struct {
	*shell
	dir string
}

func abandon(t *testing.T, script string) abandoned {
	t.Helper()
	return abandonMany(t, 1, false, sh(script))
}

func abandonMany(t *testing.T, n int, keepSurvivors bool, cmd Command) abandoned {
	t.Helper()
	a := abandoned{&shell{t: t, Process: &Process{}}, t.TempDir()}
	opts := fmt.Sprintf(`{"StateDir":%q,"KeepSurvivors":%v}`, a.dir, keepSurvivors)
	c := helperCommand("doomed host", append([]string{opts, strconv.Itoa(n), cmd.Path}, cmd.Args...)...)
	host := exec.Command(c.Path, c.Args...)
	stdout, stderr := a.connect()
	host.Env, host.Stdout, host.Stderr = c.Env, stdout, stderr
	if err := host.Run(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("the host: %v", err)
	}
	stdout.Close()
	stderr.Close()
	a.pid = a.stored().Leader.PID
	return a
}

func receiptsIn(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, receipt.Folder, "*"))
	return paths
}

func (a abandoned) receipt() string {
	a.t.Helper()
	paths := receiptsIn(a.dir)
	if len(paths) == 0 {
		a.t.Fatal("there is no receipt")
	}
	return paths[0]
}

func (a abandoned) stored() (d receipt.Data) {
	a.t.Helper()
	text, err := os.ReadFile(a.receipt())
	if err := errors.Join(err, json.Unmarshal(text, &d)); err != nil {
		a.t.Fatal(err)
	}
	return d
}

func (a abandoned) edit(change func(*receipt.Data)) {
	a.t.Helper()
	d := a.stored()
	change(&d)
	text, err := json.Marshal(d)
	if err := errors.Join(err, os.WriteFile(a.receipt(), text, 0o600)); err != nil {
		a.t.Fatal(err)
	}
}

// killLeader returns once the leader has exited.
func (a abandoned) killLeader() {
	h := native.reopen(a.stored().Leader)
	if h == nil {
		return
	}
	defer h.Close()
	_ = h.Signal(proc.Kill)
	eventually(a.t, "the leader's exit", h.Gone)
}

// reapOne reaps dir, which must give one finding with that verdict and those words.
func reapOne(t *testing.T, sys *system, dir string, want Verdict, diagnostic ...string) Finding {
	t.Helper()
	findings, err := newJudge(sys, dir).reapAndWait(t.Context(), &ReapOptions{TermGrace: brief})
	if err != nil || len(findings) != 1 {
		t.Fatalf("Reap = %+v, %v; want one finding", findings, err)
	}
	f := findings[0]
	equal(t, want, f.Verdict)
	contains(t, f.Diagnostic, diagnostic...)
	reaped := want == VerdictOrphan || want == VerdictStale
	equal(t, reaped, f.Removed)
	if _, err := os.Lstat(f.Receipt); f.Receipt != "" && (err != nil) != reaped {
		t.Errorf("the receipt of a tree that is %s: %v", want, err)
	}
	return f
}

func TestReceiptIsPrivateAndGoesWithACleanTeardown(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.StateDir = filepath.Join(t.TempDir(), "new")
		cmd := sh(linger + " # s3cret")
		cmd.Env, cmd.Dir = append(os.Environ(), "KEY=s3cret"), filepath.Join(t.TempDir(), "s3cret")
		if err := os.Mkdir(cmd.Dir, 0o700); err != nil {
			t.Fatal(err)
		}
		s := startOn(t, native, cmd, opts)
		s.ready(1)

		f := reapOne(t, native, opts.StateDir, VerdictOwned, "is alive")
		s.wantLingering()
		equal(t, s.PID(), f.PID)
		equal(t, []int{s.PID()}, f.Marked)
		equal(t, "sh", f.Command)
		equal(t, !opts.Keeper, f.OwnerPID == os.Getpid())
		if text, err := os.ReadFile(f.Receipt); err != nil || strings.Contains(string(text), "s3cret") {
			t.Errorf("the receipt holds %s, %v", text, err)
		}
		for _, path := range []string{f.Receipt, filepath.Dir(f.Receipt), opts.StateDir} {
			if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
				t.Errorf("%s is not private: %v, %v", path, info, err)
			}
		}
		s.stop()
		equal(t, nil, receiptsIn(opts.StateDir))
	})
}

func TestFailedStartLeavesNoReceipt(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.StateDir = t.TempDir()
		if _, err := Start(Command{Path: writeProgram(t, "\x00", 0o700)}, &opts); !errors.Is(err, syscall.ENOEXEC) {
			t.Errorf("Start: %v", err)
		}
		equal(t, nil, receiptsIn(opts.StateDir))
	})
}

func TestNothingStartsWithoutItsReceipt(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, receipt.Folder), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Start(sh("exit"), &Options{StateDir: dir})
	if !errors.Is(err, syscall.ENOTDIR) {
		t.Fatalf("Start: %v", err)
	}
	contains(t, err.Error(), "write receipt", dir)
}

func TestInspectChangesNothing(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	findings, err := Inspect(t.Context(), a.dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	d := a.stored()
	equal(t, []Finding{{
		Verdict: VerdictOrphan, PID: a.PID(), Command: "sh", Started: d.Created, OwnerPID: d.Owner.PID,
		Receipt: a.receipt(), Diagnostic: fmt.Sprintf("its owner, process %d, is gone", d.Owner.PID), Marked: []int{a.PID()},
	}}, findings)
	a.wantLingering()
}

func TestReapEndsAnOrphanAndAllThatItStarted(t *testing.T) {
	// The leader has changed its program and dropped the marker by then.
	a := abandon(t, stubbornChild+daemon+scrubbedChild+`exec env -i sh -c '`+linger+`'`)
	others := a.ready(4)
	f := reapOne(t, native, a.dir, VerdictOrphan)
	a.wantEmpty()
	equal(t, others, pidsOf(f.Report.Swept))
	equal(t, 0, f.Report.GroupSignals)
}

func TestReapSparesTheTreeThatItRunsIn(t *testing.T) {
	const reap = `echo $$; read dir <&2; ` + helperEnv + `=reaper `
	for name, script := range map[string]string{
		"by its own marker":    `(setsid sh -c '` + reap + `exec "$0" "$dir"' "$0" &)`,
		"by a parent's marker": `(setsid sh -c '` + reap + `env -u ` + proc.MarkerEnv + ` "$0" "$dir"; exec cat <&2' "$0" &)`,
		"by descent":           `exec env -i sh -c '` + reap + `setsid "$0" "$dir"; exec cat <&2' "$0"`,
	} {
		t.Run(name, func(t *testing.T) {
			cmd := sh(script)
			cmd.Args = append(cmd.Args, os.Args[0])
			a := abandonMany(t, 1, false, cmd)
			a.ready(1)
			fmt.Fprintln(a.lifeline, a.dir)
			contains(t, a.line(), string(VerdictFailure), "runs inside its tree")
			if findings, err := Reap(t.Context(), a.dir, nil); err != nil || len(findings) != 1 || !findings[0].Removed {
				t.Errorf("from outside: %+v, %v", findings, err)
			}
			a.wantEmpty()
		})
	}
}

func TestReapWakesAStoppedOrphanForItsTerm(t *testing.T) {
	a := abandon(t, `trap "echo cleaned up; exit" TERM; echo $$; kill -STOP $$`)
	t.Cleanup(func() { _, _ = Reap(context.Background(), a.dir, &ReapOptions{TermGrace: -1}) })
	a.ready(1)
	eventually(t, "the stop", func() bool { return stateOf(a.PID()) == "T" })
	findings, err := Reap(t.Context(), a.dir, &ReapOptions{TermGrace: timeout})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, StepTerm, findings[0].Report.EndedBy)
	equal(t, "cleaned up", a.line())
}

func TestReapFreesThePortOfAnOrphanThatIgnoresTerm(t *testing.T) {
	a := abandonMany(t, 1, false, Command{Path: os.Args[0]})
	address := a.line()
	if l, err := net.Listen("tcp", address); err == nil {
		l.Close()
		t.Fatal("the port was not held")
	}
	equal(t, StepKill, reapOne(t, native, a.dir, VerdictOrphan).Report.EndedBy)
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
}

// No orphan exits on TERM, and the grace never ends: one ladder after another
// would stop at the first.
func TestReapSignalsAllOrphansAtOnceAndKillsWhenItsContextEnds(t *testing.T) {
	const n = 8
	// The child ignores TERM so that the shell stays in wait, where traps run.
	a := abandonMany(t, n, false, sh(`exec 3<&2 2>/dev/null; trap 'echo $$; exec cat <&3' TERM; (trap "" TERM; echo $$; exec cat <&3) & wait`))
	a.pid = 0
	leaders := a.ready(n)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var findings []Finding
	done := make(chan struct{})
	go func() {
		defer close(done)
		findings, _ = Reap(ctx, a.dir, &ReapOptions{TermGrace: never})
	}()
	equal(t, leaders, a.ready(n))
	cancel()
	await(t, "Reap", done)
	a.wantEmpty()
	equal(t, n, len(findings))
	equal(t, nil, receiptsIn(a.dir))
}

func TestReapWithAnEndedContextChangesNothing(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	if _, err := Reap(ended(), a.dir, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("Reap: %v", err)
	}
	a.wantLingering()
}

func TestStaleReceiptGoesAfterItsMarkedSurvivors(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*receipt.Data)
		want   string
	}{
		"leader gone":             {func(*receipt.Data) {}, "is gone"},
		"another boot":            {func(d *receipt.Data) { d.Boot = "other" }, "another boot"},
		"host died while started": {func(d *receipt.Data) { d.Leader = proc.Identity{} }, "died during the start"},
	} {
		t.Run(name, func(t *testing.T) {
			a := abandon(t, stubbornChild+daemon+linger)
			survivors := a.ready(3)
			a.killLeader()
			a.edit(test.change)
			f := reapOne(t, native, a.dir, VerdictStale, test.want)
			a.wantEmpty()
			equal(t, survivors, pidsOf(f.Report.Swept))
		})
	}
}

// After a reboot, a service may well have the same PID and start time again.
func TestSameIdentityInAnotherBootIsSpared(t *testing.T) {
	a := abandon(t, `exec env -i sh -c '`+linger+`'`)
	a.ready(1)
	a.edit(func(d *receipt.Data) { d.Boot = "other" })
	reapOne(t, native, a.dir, VerdictStale)
	a.wantLingering()
}

func TestReapSparesAStrangerThatTookThePID(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	a := abandon(t, linger)
	a.ready(1)
	a.killLeader()
	eventually(t, "the PID to be free", func() bool { return syscall.Kill(a.PID(), 0) != nil })
	// It leads a session with the old number, and has a child in it.
	var stranger *shell
	for try := 0; stranger == nil || stranger.PID() != a.PID(); try++ { // a new thread can take the number
		if err := nstest.NextPID(a.PID()); err != nil || try == 10 {
			t.Fatalf("cannot force the PID: %v", err)
		}
		stranger = startOn(t, newSystem(proc.Native()), sh(inGroup+linger), Options{})
	}
	stranger.ready(2)
	f := reapOne(t, native, a.dir, VerdictStale, "now belongs to another process")
	equal(t, nil, f.Report.Swept)
	stranger.wantLingering()
	equal(t, false, isClosed(stranger.Exited()))
}

func TestStrangerWithTheOwnersPIDOwnsNothing(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	a.edit(func(d *receipt.Data) { d.Owner.PID = os.Getpid() })
	reapOne(t, native, a.dir, VerdictOrphan)
	a.wantEmpty()
}

// inspector is the real kernel, with hooks that run before its queries and can
// fail them.
type inspector struct {
	proc.Kernel
	onList    func() ([]proc.Entry, error)
	onOpen    func(pid int) error
	onMarkers func(pid int) error
}

func (in inspector) system() *system {
	in.Kernel = proc.Native()
	return newSystem(in)
}

func (in inspector) List() ([]proc.Entry, bool, error) {
	if in.onList != nil {
		all, err := in.onList()
		return all, true, err
	}
	return in.Kernel.List()
}

func (in inspector) Open(pid int) (proc.Handle, error) {
	if in.onOpen != nil {
		if err := in.onOpen(pid); err != nil {
			return nil, err
		}
	}
	return in.Kernel.Open(pid)
}

func (in inspector) Markers(pid int) ([]proc.Marker, error) {
	if in.onMarkers != nil {
		if err := in.onMarkers(pid); err != nil {
			return nil, err
		}
	}
	return in.Kernel.Markers(pid)
}

// nthQuery runs do at the nth query about pid.
func nthQuery(n, pid int, do func() error) func(int) error {
	return func(asked int) error {
		if asked != pid {
			return nil
		}
		if n--; n != 0 {
			return nil
		}
		return do()
	}
}

func TestLeaderThatExitsBetweenTwoQueriesIsStale(t *testing.T) {
	for query, want := range map[int]string{1: "is gone", 2: "exited while it was being judged"} {
		a := abandon(t, linger)
		a.ready(1)
		in := inspector{onOpen: nthQuery(query, a.PID(), func() error { a.killLeader(); return nil })}
		reapOne(t, in.system(), a.dir, VerdictStale, want)
	}
}

func TestMissingEvidenceIsAFailureAndSignalsNothing(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	broken := func() error { return syscall.EIO }
	cannot := func(pid int) string { return fmt.Sprintf("cannot inspect process %d: input/output error", pid) }
	owner := a.stored().Owner.PID
	for _, test := range []struct {
		in   inspector
		want string
	}{
		{inspector{onOpen: nthQuery(1, owner, broken)}, cannot(owner)},
		{inspector{onOpen: nthQuery(1, a.PID(), broken)}, cannot(a.PID())},
		{inspector{onOpen: nthQuery(2, a.PID(), broken)}, cannot(a.PID())},
		{inspector{onMarkers: nthQuery(1, a.PID(), broken)}, cannot(a.PID())},
		{inspector{onList: func() ([]proc.Entry, error) { return nil, syscall.EIO }}, "cannot list processes: input/output error"},
		{inspector{onList: func() ([]proc.Entry, error) { return nil, nil }}, "the list of processes is empty"},
	} {
		reapOne(t, test.in.system(), a.dir, VerdictFailure, test.want)
		a.wantLingering()
	}
	reapOne(t, native, a.dir, VerdictOrphan)
	a.wantEmpty()
}

func TestEmptyListingIsAFailureWithNoReceiptToo(t *testing.T) {
	in := inspector{onList: func() ([]proc.Entry, error) { return nil, nil }}
	reapOne(t, in.system(), t.TempDir(), VerdictFailure, "the list of processes is empty")
}

func TestStuckProcessDoesNotHangReap(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	sys := inspector{onMarkers: func(int) error { <-t.Context().Done(); return nil }}.system()
	sys.Timeout = brief
	reapOne(t, sys, a.dir, VerdictFailure, "did not finish")
	a.wantLingering()
}

func TestOrphanThatCannotBeEndedKeepsItsReceipt(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	sys := faults{member: always(syscall.EPERM)}.system()
	findings, err := newJudge(sys, a.dir).reapAndWait(t.Context(), &ReapOptions{TermGrace: -1, KillWait: brief})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, VerdictFailure, findings[0].Verdict)
	contains(t, findings[0].Diagnostic, "still running", "operation not permitted")
	equal(t, a.receipt(), findings[0].Receipt)
}

func holdReceipt(t *testing.T, path string) {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
}

func TestUntrustedReceiptIsAFailureAndSignalsNothing(t *testing.T) {
	for _, test := range []struct {
		name  string
		stage func(*testing.T, abandoned) error
		want  string
	}{
		{"another identity with the marker", func(_ *testing.T, a abandoned) error {
			a.edit(func(d *receipt.Data) { d.Leader.Start++ })
			return nil
		}, "is not the one recorded, yet it carries the marker"},
		{"another identity with the lock", func(t *testing.T, a abandoned) error {
			holdReceipt(t, a.receipt())
			return nil
		}, "yet another process holds the receipt"},
		{"another PID namespace", func(_ *testing.T, a abandoned) error {
			a.edit(func(d *receipt.Data) { d.Namespace = "pid:[1]" })
			return nil
		}, "in another PID namespace"},
		{"corrupt", func(_ *testing.T, a abandoned) error { return os.Truncate(a.receipt(), 9) }, "carry its marker"},
		{"writable by others", func(_ *testing.T, a abandoned) error { return os.Chmod(a.receipt(), 0o620) }, "other users can write"},
		{"another user's", func(t *testing.T, a abandoned) error {
			if err := os.Chown(a.receipt(), 65534, -1); err != nil || os.Geteuid() == 65534 {
				t.Skipf("only root can give a file away: %v", err)
			}
			return nil
		}, "belongs to another user (uid 65534)"},
		{"a link", func(t *testing.T, a abandoned) error {
			path, moved := a.receipt(), filepath.Join(t.TempDir(), "moved")
			return errors.Join(os.Rename(path, moved), os.Symlink(moved, path))
		}, "cannot be read"},
		{"a FIFO", func(_ *testing.T, a abandoned) error {
			path := a.receipt()
			return errors.Join(os.Remove(path), unix.Mkfifo(path, 0o600))
		}, "not a regular file"},
	} {
		t.Run(test.name, func(t *testing.T) {
			a := abandon(t, linger)
			a.ready(1)
			if err := test.stage(t, a); err != nil {
				t.Fatal(err)
			}
			equal(t, []int{a.PID()}, reapOne(t, native, a.dir, VerdictFailure, test.want).Marked)
			a.wantLingering()
		})
	}
}

func TestOwnerInAnotherNamespaceOrMachineIsKnownByItsLock(t *testing.T) {
	for _, change := range []func(*receipt.Data){
		func(d *receipt.Data) { d.Namespace = "pid:[1]" },
		func(d *receipt.Data) { d.Boot = "other" },
	} {
		dir := t.TempDir()
		a := abandoned{startShell(t, linger, Options{StateDir: dir}), dir}
		a.ready(1)
		a.edit(change)
		reapOne(t, native, dir, VerdictOwned, "holds the receipt")
		a.wantLingering()
	}
}

func TestMarkedProcessWithoutAReceiptIsNamed(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Remove(a.receipt()), os.Symlink(filepath.Dir(a.dir), link)); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("process %d carries this state folder's marker and has no receipt", a.PID())
	equal(t, a.PID(), reapOne(t, native, a.dir, VerdictFailure, want).PID)

	// The same holds for a folder that was deleted, under another spelling.
	if err := os.RemoveAll(a.dir); err != nil {
		t.Fatal(err)
	}
	reapOne(t, native, filepath.Join(link, filepath.Base(a.dir)), VerdictFailure, want)
	if findings, err := Reap(t.Context(), t.TempDir(), nil); err != nil || len(findings) > 0 {
		t.Errorf("another folder: %+v, %v", findings, err)
	}
	a.wantLingering()
}

func TestKeptDaemonIsNeitherReapedNorAStray(t *testing.T) {
	a := abandonMany(t, 1, true, sh(daemon+linger))
	a.ready(2)
	reapOne(t, native, a.dir, VerdictOrphan)
	if findings, err := Reap(t.Context(), a.dir, nil); err != nil || len(findings) > 0 {
		t.Errorf("afterwards: %+v, %v", findings, err)
	}
	a.wantLingering()
}

func TestConcurrentReapersEndEachOrphanOnce(t *testing.T) {
	const n = 6
	a := abandonMany(t, n, false, sh(stubborn))
	a.ready(n)
	var results [4][]Finding
	var reapers sync.WaitGroup
	for i := range results {
		reapers.Go(func() {
			var err error
			if results[i], err = Reap(t.Context(), a.dir, &ReapOptions{TermGrace: brief}); err != nil {
				t.Error(err)
			}
		})
	}
	reapers.Wait()
	a.wantEmpty()
	var verdicts []Verdict
	for _, f := range slices.Concat(results[:]...) {
		verdicts = append(verdicts, f.Verdict)
	}
	equal(t, slices.Repeat([]Verdict{VerdictOrphan}, n), verdicts)
}

func TestWaitForAnotherReaperEndsWithTheContext(t *testing.T) {
	dir := t.TempDir()
	holdReceipt(t, filepath.Dir(putReceipt(t, dir, v1Tree, v1Receipt(t))))
	ctx, cancel := context.WithTimeout(t.Context(), brief)
	defer cancel()
	if _, err := Reap(ctx, dir, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Reap: %v", err)
	}
}

// spawnHook runs a function when the leader runs and is not yet recorded.
type spawnHook struct {
	proc.Kernel
	after func()
}

func (k spawnHook) Spawn(l proc.Spec) (*proc.Guard, error) {
	defer k.after()
	return k.Kernel.Spawn(l)
}

func TestTreeThatIsStartingIsOwned(t *testing.T) {
	dir := t.TempDir()
	var during Finding
	sys := newSystem(spawnHook{proc.Native(), func() { during = reapOne(t, native, dir, VerdictOwned) }})
	s := startOn(t, sys, sh(linger), Options{StateDir: dir})
	s.ready(1)
	s.wantLingering()
	equal(t, []int{s.PID()}, during.Marked)
}

func TestTreeThatEndsDuringTheJudgementIsNoFinding(t *testing.T) {
	dir := t.TempDir()
	s := startShell(t, linger, Options{StateDir: dir, Keeper: true})
	s.ready(1)
	// The receipt has been read, and then its owner cleans up and exits.
	in := inspector{onOpen: nthQuery(1, abandoned{s, dir}.stored().Owner.PID, func() error { s.stop(); return nil })}
	if findings, err := newJudge(in.system(), dir).inspect(t.Context()); err != nil || len(findings) > 0 {
		t.Errorf("Inspect = %+v, %v", findings, err)
	}
}

func TestReapNeverMisjudgesTreesThatComeAndGo(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.StateDir = t.TempDir()
		done := make(chan struct{})
		go func() {
			defer close(done)
			for range 25 {
				p, err := Start(sh("exit 7"), &opts)
				if err != nil {
					t.Error(err)
					return
				}
				<-p.Done()
				equal(t, ExitStatus{Code: 7}, p.ExitStatus())
			}
		}()
		for !isClosed(done) {
			findings, err := Reap(t.Context(), opts.StateDir, nil)
			if err != nil || slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict != VerdictOwned }) {
				t.Errorf("Reap = %+v, %v", findings, err)
			}
		}
	})
}

// BenchmarkReap judges and reaps receipts whose host and leader are gone.
func BenchmarkReap(b *testing.B) {
	self, err := receipt.Self()
	if err != nil {
		b.Fatal(err)
	}
	dead := proc.Identity{PID: 1<<22 + 1}
	for name, call := range map[string]func(context.Context, string, *ReapOptions) ([]Finding, error){"inspect": Inspect, "reap": Reap} {
		for _, n := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				dir := b.TempDir()
				for b.Loop() {
					b.StopTimer()
					for i := len(receiptsIn(dir)); i < n; i++ {
						tree := strconv.Itoa(i)
						text, _ := json.Marshal(receipt.Data{Version: 1, Marker: proc.Marker("0." + tree), Created: time.Now(), Realm: self.Realm, Owner: dead, Leader: dead})
						putReceipt(b, dir, tree, string(text))
					}
					b.StartTimer()
					if findings, err := call(b.Context(), dir, nil); err != nil || len(findings) != n || findings[0].Verdict != VerdictStale {
						b.Fatalf("%d findings, %v", len(findings), err)
					}
				}
			})
		}
	}
}

// BenchmarkReceipt is what a state folder adds to one start and teardown.
func BenchmarkReceipt(b *testing.B) {
	opts := Options{StateDir: b.TempDir()}
	for b.Loop() {
		m, err := receipt.NewMarker(opts.StateDir)
		if err != nil {
			b.Fatal(err)
		}
		r, err := receipt.Create(opts.StateDir, m, proc.Spec{Path: "agent"}, "", proc.Identity{})
		if err := errors.Join(err, r.Record(proc.Identity{PID: 2})); err != nil {
			b.Fatal(err)
		}
		r.Close(true)
	}
}
