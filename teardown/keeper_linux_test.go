package teardown

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

func init() {
	// A host that runs a script on its own stdout and stderr, and then stays.
	helpers["host"] = func() {
		cmd := sh(os.Args[2])
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, os.Stdout, os.Stderr
		opts := &Options{TermGrace: brief, Keeper: os.Args[1] == "keeper", KeepSurvivors: os.Args[1] == "keep"}
		p, err := Start(cmd, opts)
		if err != nil {
			fmt.Println(err)
			return
		}
		if opts.KeepSurvivors {
			<-p.Done()
		}
		fmt.Println(os.Getpid())
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
}

func TestKeeperEndsAScrubbedDaemon(t *testing.T) {
	s := startShell(t, scrubbedDaemon+linger, Options{Keeper: true, TermGrace: brief})
	daemon := s.ready(2)
	report := s.stop()
	equal(t, daemon, pidsOf(report.Swept))
	equal(t, EvidenceKeeper, report.Evidence)
	wantNoChild(t)
}

func TestKeeperEndsAForkAndExitChain(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	// Each link ignores TERM, starts the next and exits at once.
	const chain = `trap "" TERM; link() { link & }; link; echo $$`
	s := startShell(t, `(env -i setsid sh -c '`+chain+`' &); `+linger, Options{Keeper: true, TermGrace: brief, KillWait: timeout})
	s.ready(2)
	report := s.stop()
	equal(t, EvidenceKeeper, report.Evidence)
	if len(report.Swept) == 0 {
		t.Error("the chain ended by itself")
	}
}

func TestKeeperReapsOrphansAsTheyDie(t *testing.T) {
	s := startShell(t, `(sh -c 'echo $$' &); `+linger, Options{Keeper: true})
	orphan := s.ready(2)[0]
	eventually(t, "the orphan to be reaped", func() bool { return stateOf(orphan) == "" })
}

func TestKeeperKeepsNoCopyOfThePipes(t *testing.T) {
	s := startShell(t, `exec cat <&2 >/dev/null`, Options{Keeper: true})
	s.wantEmpty()
	equal(t, false, isClosed(s.Exited()))
}

// startHost runs the "host" helper in a group of its own, under no teardown.
func startHost(t *testing.T, mode string, unprivileged bool) (*exec.Cmd, *shell) {
	t.Helper()
	c := helperCommand("host", mode, scrubbedDaemon+stubbornChild+stubborn)
	host := exec.Command(c.Path, c.Args...)
	host.Env, host.SysProcAttr = c.Env, &syscall.SysProcAttr{Setpgid: true}
	if unprivileged && os.Getuid() == 0 {
		host.Path, host.Dir = "/proc/self/exe", "/" // its folder is closed to others
		asNobody(host.SysProcAttr)
	}
	s := &shell{t: t, Process: &Process{}}
	stdin, _ := pipe(t)
	stdout, stderr := s.connect()
	host.Stdin, host.Stdout, host.Stderr = stdin, stdout, stderr
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	stdout.Close()
	stderr.Close()
	t.Cleanup(func() { _ = host.Process.Kill(); _ = host.Wait() })
	s.ready(4)
	return host, s
}

func TestKilledHostLeavesNothing(t *testing.T) {
	for _, group := range []bool{false, true} {
		for _, unprivileged := range []bool{false, true} {
			t.Run(fmt.Sprintf("group=%v,unprivileged=%v", group, unprivileged), func(t *testing.T) {
				host, s := startHost(t, "keeper", unprivileged)
				target := host.Process.Pid // not yet waited for, so still the host's
				if group {
					target = -target
				}
				if err := unix.Kill(target, unix.SIGKILL); err != nil {
					t.Fatal(err)
				}
				s.wantEmpty()
			})
		}
	}
}

// This is the control for TestKilledHostLeavesNothing.
func TestKilledHostWithoutAKeeperLeavesItsTree(t *testing.T) {
	host, s := startHost(t, "direct", false)
	_ = host.Process.Kill()
	_ = host.Wait()
	s.wantLingering()
}

// signalKeeper signals the parent of s's leader, which is our child.
func signalKeeper(s *shell, sig syscall.Signal) {
	s.t.Helper()
	info, err := native.Inspect(s.PID())
	if err != nil || info.Parent == os.Getpid() {
		s.t.Fatalf("the leader has no keeper: %+v, %v", info, err)
	}
	if err := unix.Kill(info.Parent, sig); err != nil {
		s.t.Fatal(err)
	}
}

func TestHostCleansUpWhenTheKeeperDies(t *testing.T) {
	state := t.TempDir()
	s := startShell(t, daemon+scrubbedChild+stubborn, Options{Keeper: true, ExitGrace: brief, TermGrace: brief, StateDir: state})
	survivors := s.ready(3)
	signalKeeper(s, unix.SIGKILL)
	await(t, "Done, without Stop", s.Done())
	report := s.stopUnverified("the keeper died")
	s.wantEmpty()
	equal(t, survivors, pidsOf(report.Swept))
	equal(t, StepKill, report.EndedBy)
	equal(t, EvidenceScan, report.Evidence)
	equal(t, true, isClosed(s.Exited()))
	wantNoChild(t)
	equal(t, nil, receiptsIn(state))
}

func TestHostTakesOverFromAFrozenKeeper(t *testing.T) {
	sys := faults{leader: always(errSwallow)}.system() // CONT does not wake it
	s := startOn(t, sys, sh(daemon+linger), Options{Keeper: true, TermGrace: 10 * brief, KillWait: 10 * brief})
	s.ready(2)
	sys.Timeout = 20 * brief
	signalKeeper(s, unix.SIGSTOP)
	s.stopUnverified("the keeper died")
	s.wantEmpty()
}

func TestStopWakesAStoppedKeeper(t *testing.T) {
	s := startShell(t, scrubbedDaemon+linger, Options{Keeper: true, TermGrace: brief})
	s.ready(2)
	signalKeeper(s, unix.SIGSTOP)
	equal(t, EvidenceKeeper, s.stop().Evidence)
}

func TestKeeperThatIsStoppedDuringStopIsWoken(t *testing.T) {
	// The leader stops its keeper on the hangup, which comes after Stop's order.
	s := startShell(t, scrubbedDaemon+untilHangup+"kill -STOP $PPID", Options{Keeper: true, ExitGrace: never, TermGrace: brief})
	s.ready(2)
	equal(t, EvidenceKeeper, s.stop().Evidence)
}

func TestKeeperThatIsStoppedDuringTheStartIsWoken(t *testing.T) {
	keeper := writeProgram(t, "#!/bin/sh\nkill -STOP $$\necho '{\"Failed\":{\"Text\":\"woken\"}}' >&3", 0o755)
	_, err := Start(sh("true"), &Options{KeeperPath: keeper})
	contains(t, fmt.Sprint(err), "woken")
}

func TestHostsDeathWakesAStoppedKeeper(t *testing.T) {
	host, s := startHost(t, "keeper", false)
	all, _, err := native.List()
	children := slices.DeleteFunc(all, func(e proc.Entry) bool { return statField(e.PID, 4) != strconv.Itoa(host.Process.Pid) })
	if err != nil || len(children) != 1 {
		t.Fatalf("the host's children: %v, %v", children, err)
	}
	keeper, err := unix.PidfdOpen(children[0].PID, 0)
	if err != nil {
		t.Skipf("this kernel has no pidfds: %v", err)
	}
	defer unix.Close(keeper)
	defer func() { _ = unix.PidfdSendSignal(keeper, unix.SIGCONT, nil, 0) }()
	if err := errors.Join(unix.PidfdSendSignal(keeper, unix.SIGSTOP, nil, 0), host.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	s.wantEmpty()
}

func TestLeaderThatTheHostCannotTakeOverIsReported(t *testing.T) {
	state := t.TempDir()
	sys := inspector{onOpen: func(int) error { return syscall.EIO }}.system()
	s := startOn(t, sys, sh(`exec env -i sh -c '`+linger+`'`), Options{Keeper: true, StateDir: state})
	s.ready(1)
	signalKeeper(s, unix.SIGKILL)
	report, err := s.Stop(t.Context())
	if !errors.Is(err, ErrStillRunning) {
		t.Errorf("got %v, want ErrStillRunning", err)
	}
	equal(t, []int{s.PID()}, pidsOf(report.Remaining))
	equal(t, false, isClosed(s.Exited()))
	equal(t, 1, len(receiptsIn(state)))
	s.wantLingering()
}

func TestKeeperThatDiesInTheStartLeavesNoLeader(t *testing.T) {
	// It starts a marked leader on the host's files, and exits without a word.
	const dies = `#!/bin/sh
marker=$(head -n 1 <&3 | sed 's/.*"Marker":"\([^"]*\)".*/\1/')
: "$(` + proc.MarkerEnv + `=$marker setsid sh -c 'exec cat <&6 >&5' 3>&- &)"`
	s := &shell{t: t}
	cmd := sh("true")
	cmd.Stdout, cmd.Stderr = s.connect()
	_, err := Start(cmd, &Options{KeeperPath: writeProgram(t, dies, 0o755), KeepSurvivors: true})
	contains(t, fmt.Sprint(err), "did not answer")
	cmd.Stdout.Close()
	s.wantEmpty()
}

func TestKeeperRunsTheLadderOnTerm(t *testing.T) {
	s := startShell(t, daemon+linger, Options{Keeper: true})
	s.ready(2)
	signalKeeper(s, unix.SIGTERM)
	await(t, "Done", s.Done())
	equal(t, EvidenceKeeper, s.stop().Evidence)
}

func TestKeeperNeedsKeeperMain(t *testing.T) {
	canKeep.Store(false)
	defer canKeep.Store(true)
	_, err := Start(sh("true"), &Options{Keeper: true})
	contains(t, fmt.Sprint(err), "does not call teardown.KeeperMain")
	wantNoChild(t)
}

func TestNamedKeeper(t *testing.T) {
	s := startShell(t, "exit 3", Options{KeeperPath: os.Args[0]})
	await(t, "Done", s.Done())
	equal(t, Report{PID: s.PID(), Exit: ExitStatus{Code: 3}, EndedBy: StepNone, Evidence: EvidenceKeeper}, s.stop())
}

func TestProgramThatIsNoKeeperIsRefused(t *testing.T) {
	_, err := Start(sh("true"), &Options{KeeperPath: "/no/such"})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
	for name, text := range map[string]string{"exits": "", "hangs": "exec sleep 600", "babbles": "echo hello >&3"} {
		t.Run(name, func(t *testing.T) {
			sys := newSystem(proc.Native())
			sys.Timeout = 5 * brief
			opts := &Options{KeeperPath: writeProgram(t, "#!/bin/sh\n"+text, 0o755)}
			_, err := sys.start(sh("true"), opts.withDefaults())
			contains(t, fmt.Sprint(err), "did not answer", "KeeperMain")
			wantNoChild(t)
		})
	}
}

func TestSetuidProgramIsNoKeeper(t *testing.T) {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	path := writeProgram(t, string(self), 0o755)
	var mount unix.Statfs_t
	noNewPrivs, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	if os.Chown(path, 65534, 65534) != nil || os.Getuid() != 0 || noNewPrivs != 0 || unix.Statfs(path, &mount) != nil || mount.Flags&unix.ST_NOSUID != 0 {
		t.Skip("cannot make a program that is set-user-ID to nobody")
	}
	if err := os.Chmod(path, 0o755|fs.ModeSetuid); err != nil {
		t.Fatal(err)
	}
	_, err = Start(sh("true"), &Options{KeeperPath: path})
	contains(t, fmt.Sprint(err), "cannot be a keeper")
}

func TestKeeperRefusesAnotherVersion(t *testing.T) {
	err := keeperJob{Version: keeperVersion + 1, Attr: new(syscall.SysProcAttr)}.check()
	contains(t, fmt.Sprint(err), "version "+strconv.Itoa(keeperVersion+1))
}
