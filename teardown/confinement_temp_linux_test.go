package teardown

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
)

// litter fills the temporary folder with what is hard to remove, and names it.
const litter = `cd $TMPDIR && mkdir -p a/$(printf '\377')/c && : >a/f && ln -s "${KEEP:-/missing}" link && chmod 0 a/*/c && chmod 500 a/* a . && pwd; `

// ownTemp has a temporary folder wherever Landlock has rules for files.
var ownTemp = Confinement{Reads: true}

func init() {
	// A host that dies with its tree running. Its arguments are a mode and a state folder.
	helpers["doomed confining host"] = func() {
		cmd := sh(litter + linger)
		cmd.Confine, cmd.Stdout, cmd.Stderr = ownTemp, os.Stdout, os.Stderr
		if _, err := Start(cmd, &Options{Keeper: os.Args[1] == "keeper", StateDir: os.Args[2]}); err != nil {
			panic(err)
		}
		_, _ = os.Stdin.Read(make([]byte, 1))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
}

// killConfiningHost returns the tree of a host that has died, and its temporary
// folder. Root's host runs as nobody, unless it keeps receipts for root to reap.
func killConfiningHost(t *testing.T, mode, state string) (s *shell, temp string) {
	t.Helper()
	keep := prepared(t, ": >f")
	t.Cleanup(func() {
		if _, err := os.Stat(keep + "/f"); err != nil {
			t.Errorf("the removal followed a link: %v", err)
		}
	})
	c := helperCommand("doomed confining host", mode, state)
	host := exec.Command("/proc/self/exe", c.Args...)
	host.Env, host.Dir, host.SysProcAttr = append(c.Env, "KEEP="+keep), "/", new(syscall.SysProcAttr)
	if os.Getuid() == 0 && state == "" {
		asNobody(host.SysProcAttr)
	}
	s = &shell{t: t, Process: &Process{}}
	stdin, die := pipe(t)
	stdout, stderr := s.connect()
	host.Stdin, host.Stdout, host.Stderr = stdin, stdout, stderr
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	stdout.Close()
	stderr.Close()
	temp = s.line()
	s.ready(1)
	die.Close()
	_ = host.Wait()
	return s, temp
}

func TestKeeperRemovesTheTempFolderOfADeadHost(t *testing.T) {
	if canEnforce(t, ownTemp, Options{}) {
		s, temp := killConfiningHost(t, "keeper", "")
		s.wantEmpty()
		eventually(t, "the removal of "+temp, func() bool { _, err := os.Lstat(temp); return os.IsNotExist(err) })
	}
}

func TestHostRemovesTheTempFolderOfADeadKeeper(t *testing.T) {
	if canEnforce(t, ownTemp, Options{}) {
		cmd := sh(litter + linger)
		cmd.Confine = ownTemp
		s := startOn(t, native, cmd, Options{Keeper: true})
		temp := s.line()
		s.ready(1)
		signalKeeper(s, syscall.SIGKILL)
		await(t, "the end", s.Done())
		wantGone(t, temp)
	}
}

func TestReapRemovesTheTempFolderAndNoOther(t *testing.T) {
	if !canEnforce(t, ownTemp, Options{}) {
		return
	}
	state, other := t.TempDir(), t.TempDir()
	s, temp := killConfiningHost(t, "direct", state)
	a := abandoned{s, state}
	a.edit(func(d *receipt.Data) { d.TempDir = other })
	reapOne(t, native, state, VerdictFailure, "not this tree's temporary folder")
	if _, err := os.Stat(other); err != nil {
		t.Error(err)
	}
	a.edit(func(d *receipt.Data) { d.TempDir = temp })
	reapOne(t, native, state, VerdictStale)
	wantGone(t, temp)
}

func TestFailedStartLeavesNoTempFolder(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		if !canEnforce(t, ownTemp, opts) {
			return
		}
		dir := prepared(t, "mkdir tmp; echo no program >text; chmod +x text")
		t.Setenv("TMPDIR", dir+"/tmp")
		if _, err := Start(Command{Path: dir + "/text", Confine: ownTemp}, &opts); err == nil {
			t.Fatal("the start succeeded")
		}
		left, _ := filepath.Glob(dir + "/tmp/*")
		equal(t, nil, left)
	})
}

func TestTempFolderBelongsToTheTreesUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	inBothModes(t, func(t *testing.T, opts Options) {
		if canEnforce(t, ownTemp, opts) {
			cmd := sh("mktemp")
			cmd.Dir, cmd.Confine, cmd.SysProcAttr = "/", ownTemp, asNobody
			s := startOn(t, native, cmd, opts)
			equal(t, s.Confined().TempDir, filepath.Dir(s.line()))
			wantGone(t, s.stop().Confined.TempDir)
		}
	})
}
