package teardown

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"golang.org/x/sys/windows"
)

// Each process that lingers prints its PID and reads its stderr, a pipe that
// the test closes last, so that nothing outlives a failure.
func init() {
	linger := func() {
		fmt.Println(os.Getpid())
		_, _ = io.Copy(os.Stdout, os.Stderr)
	}
	detach := func(name string, flags uint32) error {
		c := role(name)
		cmd := exec.Command(c.Path)
		cmd.Env, cmd.Stdout, cmd.Stderr = c.Env, os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | flags}
		return cmd.Start()
	}
	daemonise := func() {
		if err := detach("go-between", 0); err != nil {
			panic(err)
		}
	}
	helpers["linger"] = linger
	helpers["go-between"] = func() {
		if detach("linger", windows.CREATE_BREAKAWAY_FROM_JOB) != nil {
			_ = detach("linger", 0)
		}
	}
	helpers["parent"] = func() { daemonise(); linger() }
	helpers["polite parent"] = func() {
		daemonise()
		fmt.Println(os.Getpid())
		_, _ = io.Copy(io.Discard, os.Stdin)
		syscall.Exit(3)
	}
	helpers["host"] = func() {
		cmd := role("parent")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if _, err := Start(cmd, &Options{StateDir: os.Args[1]}); err != nil {
			panic(err)
		}
		linger()
	}
	helpers["arguments"] = func() { _ = json.NewEncoder(os.Stdout).Encode(os.Args[1:]) }
}

func role(name string, args ...string) Command {
	self, _ := os.Executable()
	return Command{Path: self, Args: args, Env: append(os.Environ(), helperEnv+"="+name)}
}

// rig holds the test's ends of a tree's pipes.
type rig struct {
	t               *testing.T
	stdin, lifeline *os.File
	out             *bufio.Reader
}

// newRig connects cmd, and calls start while the child's ends are open.
func newRig(t *testing.T, cmd Command, start func(Command) error) *rig {
	t.Helper()
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		return r, w
	}
	r := &rig{t: t}
	var out *os.File
	cmd.Stdin, r.stdin = pipe()
	out, cmd.Stdout = pipe()
	cmd.Stderr, r.lifeline = pipe()
	r.out, cmd.Hangup = bufio.NewReader(out), func() { r.stdin.Close() }
	err := start(cmd)
	cmd.Stdin.Close()
	cmd.Stdout.Close()
	cmd.Stderr.Close()
	t.Cleanup(func() { r.stdin.Close(); r.lifeline.Close(); out.Close() })
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func startRig(t *testing.T, cmd Command, opts *Options) (r *rig, p *Process) {
	t.Helper()
	r = newRig(t, cmd, func(cmd Command) (err error) {
		p, err = Start(cmd, opts)
		return err
	})
	t.Cleanup(func() { _, _ = p.Stop(t.Context()) })
	return r, p
}

// startPlain starts cmd in no job.
func startPlain(t *testing.T, c Command) (*rig, *exec.Cmd) {
	t.Helper()
	cmd := exec.Command(c.Path, c.Args...)
	r := newRig(t, c, func(c Command) error {
		cmd.Env, cmd.Stdout, cmd.Stderr = c.Env, c.Stdout, c.Stderr
		return cmd.Start()
	})
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return r, cmd
}

func (r *rig) line() string {
	r.t.Helper()
	line, err := r.out.ReadString('\n')
	if err != nil {
		r.t.Fatalf("read a line: %q, %v", line, err)
	}
	return strings.TrimSpace(line)
}

// hold takes a handle on each of the next n processes that print their PIDs.
func (r *rig) hold(n int) map[int]windows.Handle {
	r.t.Helper()
	handles := map[int]windows.Handle{}
	for range n {
		pid, err := strconv.Atoi(r.line())
		if err == nil {
			handles[pid], err = windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
		}
		if err != nil {
			r.t.Fatal(err)
		}
		r.t.Cleanup(func() { _ = windows.CloseHandle(handles[pid]) })
	}
	return handles
}

func (r *rig) wantExited(handles map[int]windows.Handle, within time.Duration) {
	r.t.Helper()
	for pid, h := range handles {
		if event, err := windows.WaitForSingleObject(h, uint32(within.Milliseconds())); err != nil || event != windows.WAIT_OBJECT_0 {
			r.t.Errorf("process %d still runs (%v)", pid, err)
		}
	}
}

func (r *rig) wantLingering() {
	r.t.Helper()
	if _, err := r.lifeline.WriteString("alive\n"); err != nil || r.line() != "alive" {
		r.t.Errorf("no process is left: %v", err)
	}
}

func stopped(t *testing.T, p *Process) Report {
	t.Helper()
	report, err := p.Stop(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, ignoreUsage); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestJobEndsALeaderThatIgnoresTheHangupWithItsDaemon(t *testing.T) {
	// There is no TERM to wait for, and no keeper to find.
	r, p := startRig(t, role("parent"), &Options{ExitGrace: time.Millisecond, TermGrace: time.Hour, KeeperPath: "missing"})
	tree := r.hold(2)
	report := stopped(t, p)
	r.wantExited(tree, 0)
	report.Swept = nil // the job may end the daemon before its own KILL does
	same(t, Report{PID: p.PID(), Exit: ExitStatus{Code: -1, Signal: "SIGKILL"}, EndedBy: StepKill, GroupSignals: 1, Evidence: EvidenceJob}, report)
}

func TestJobIsSweptAfterItsLeaderExits(t *testing.T) {
	bystander, _ := startRig(t, role("linger"), nil)
	bystander.hold(1)
	const grace = 300 * time.Millisecond
	r, p := startRig(t, role("polite parent"), &Options{ExitGrace: time.Hour, TermGrace: grace})
	tree := r.hold(2)
	began := time.Now()
	report := stopped(t, p)
	if took := time.Since(began); took < grace {
		t.Errorf("the daemon was killed within %v", took)
	}
	r.wantExited(tree, 0)
	same(t, ExitStatus{Code: 3}, report.Exit)
	same(t, StepHangup, report.EndedBy)
	same(t, EvidenceJob, report.Evidence)
	same(t, 0, report.GroupSignals)
	if !slices.ContainsFunc(report.Swept, func(s Survivor) bool { return tree[s.PID] != 0 && s.Name == filepath.Base(role("").Path) }) {
		t.Errorf("the daemon is not among %v", report.Swept)
	}
	bystander.wantLingering()
}

func TestGraceOfAJobEndsWithItsLastSurvivor(t *testing.T) {
	r, p := startRig(t, role("polite parent"), &Options{TermGrace: time.Hour})
	r.hold(2)
	r.stdin.Close()
	<-p.Exited()
	r.wantLingering()
	r.lifeline.Close()
	same(t, Report{PID: p.PID(), Exit: ExitStatus{Code: 3}, EndedBy: StepNone, Evidence: EvidenceJob}, stopped(t, p))
}

func TestJobLetsGoOfKeptSurvivors(t *testing.T) {
	r, p := startRig(t, role("polite parent"), &Options{ExitGrace: time.Hour, KeepSurvivors: true})
	tree := r.hold(2)
	stopped(t, p)
	r.wantLingering()
	r.lifeline.Close()
	r.wantExited(tree, time.Minute)
}

func TestJobEndsWithItsHostAndLeavesAStaleReceipt(t *testing.T) {
	dir := t.TempDir()
	r, host := startPlain(t, role("host", dir))
	tree := r.hold(3)
	same(t, []Verdict{VerdictOwned}, reapVerdicts(t, dir))
	if err := host.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	r.wantExited(tree, time.Minute)
	same(t, []Verdict{VerdictStale}, reapVerdicts(t, dir))
	same(t, nil, reapVerdicts(t, dir))
}

func reapVerdicts(t *testing.T, dir string) (verdicts []Verdict) {
	t.Helper()
	findings, err := Reap(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		t.Log(f.Diagnostic)
		verdicts = append(verdicts, f.Verdict)
	}
	return verdicts
}

func TestCleanTeardownOfAJobRemovesItsReceipt(t *testing.T) {
	dir := t.TempDir()
	_, p := startRig(t, role("linger"), &Options{StateDir: dir, ExitGrace: -1})
	same(t, []Verdict{VerdictOwned}, reapVerdicts(t, dir))
	stopped(t, p)
	same(t, nil, reapVerdicts(t, dir))
}

func TestReapEndsAProcessOnlyByItsCreationTime(t *testing.T) {
	r, cmd := startPlain(t, role("linger"))
	tree := r.hold(1)
	h, err := native.Open(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	reapAs := func(leader proc.Identity) []Verdict {
		dir := t.TempDir()
		here, _ := proc.ReadRealm()
		text, _ := json.Marshal(receipt.Data{Version: 1, Marker: "0.a", Realm: here, Owner: proc.Identity{PID: os.Getpid(), Start: 1}, Leader: leader})
		putReceipt(t, dir, "a", string(text))
		return reapVerdicts(t, dir)
	}
	same(t, []Verdict{VerdictStale}, reapAs(proc.Identity{PID: cmd.Process.Pid, Start: h.Identity().Start - 1}))
	r.wantLingering()
	same(t, []Verdict{VerdictOrphan}, reapAs(h.Identity()))
	r.wantExited(tree, 0)
	same(t, nil, native.reopen(h.Identity())) // though our handles keep its PID
}

// installShim puts "agent.cmd" on PATH, beside the shell script that npm
// installs under the bare name.
func installShim(t *testing.T) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "Program Files (x86) & more")
	err := errors.Join(
		os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "agent"), []byte("#!/bin/sh\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "agent.cmd"), []byte("@\""+role("").Path+"\" %*\r\n"), 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+";"+os.Getenv("PATH"))
}

func TestArgumentsStayText(t *testing.T) {
	installShim(t)
	args := []string{"--acp", "", "a b", "a&echo no", "(a)|<b>", "^", "!OS!", "k=v;w", `{"a":"b c"}`, `""`, `C:\a b\`, `a\"b"`, "é日本\t", "/c"}
	for path, args := range map[string][]string{
		"agent":       args,
		role("").Path: append(slices.Clone(args), "%OS%", `"&`, "a\nb"),
	} {
		cmd := role("arguments", args...)
		cmd.Path = path
		r, _ := startRig(t, cmd, nil)
		var got []string
		if line := r.line(); json.Unmarshal([]byte(line), &got) != nil {
			t.Fatal(line)
		}
		same(t, args, got)
	}
}

func TestJobHoldsWhatAShimStarts(t *testing.T) {
	installShim(t)
	cmd := role("parent")
	cmd.Path = "agent"
	r, p := startRig(t, cmd, &Options{ExitGrace: -1})
	tree := r.hold(2)
	stopped(t, p)
	r.wantExited(tree, 0)
}

func TestStartErrorsOnWindowsNameTheCause(t *testing.T) {
	installShim(t)
	closed, err := os.Create(filepath.Join(t.TempDir(), "empty.exe"))
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	for want, cmd := range map[string]Command{
		"argument 1 has a percent sign": {Path: "agent", Args: []string{"%OS%"}},
		"executable file not found":     {Path: "no-such-agent"},
		"not executable":                {Path: closed.Name()},
		"working directory":             {Path: "agent", Dir: `C:\no\such`},
		"file already closed":           {Path: "agent", Stdin: closed},
	} {
		if _, err := Start(cmd, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
