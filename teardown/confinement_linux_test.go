package teardown

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/confine"
	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
)

// canEnforce reports whether the kernel has c's rules. Where it has not, the test
// is that Start fails closed.
func canEnforce(t *testing.T, c Confinement, opts Options) bool {
	t.Helper()
	support, err := SupportedConfinement(&opts)
	if err != nil {
		t.Fatal(err)
	}
	if c.rules().And(confine.Rules{Signals: support.Signals, Writes: support.Writes, Reads: support.Reads}) == c.rules() {
		return true
	}
	t.Log(support.Missing)
	wantRefusal(t, native, c, opts, ErrCannotConfine, "Landlock")
	return false
}

// wantRefusal checks that a start under c fails and runs nothing.
func wantRefusal(t *testing.T, sys *system, c Confinement, opts Options, is error, words ...string) {
	t.Helper()
	out, stdout := pipe(t)
	cmd := sh("echo ran")
	cmd.Confine, cmd.Stdout = c, stdout
	p, err := sys.start(cmd, opts.withDefaults())
	if err == nil {
		_, _ = p.Stop(t.Context())
		t.Fatal("the start succeeded")
	}
	if is != nil && !errors.Is(err, is) {
		t.Errorf("%v does not match %v", err, is)
	}
	contains(t, err.Error(), words...)
	stdout.Close()
	if said, _ := io.ReadAll(out); len(said) > 0 {
		t.Errorf("the command ran: %q", said)
	}
}

// attempts runs each line in dir, in one tree, and checks which of them succeed.
func attempts(t *testing.T, sys *system, c Confinement, opts Options, dir string, want map[string]bool) Report {
	t.Helper()
	var lines []string
	script := ""
	for line := range want {
		lines = append(lines, line)
		script += fmt.Sprintf("said=$( (%s) 2>&1 ); echo $? $said\n", line)
	}
	cmd := sh(script)
	cmd.Dir, cmd.Confine = dir, c
	s := startOn(t, sys, cmd, opts)
	for _, line := range lines {
		if status, said, _ := strings.Cut(s.line(), " "); (status == "0") != want[line] {
			t.Errorf("%s: status %s, want success %v: %s", line, status, want[line], said)
		}
	}
	await(t, "the end", s.Done())
	return s.stop()
}

// prepared returns a new folder, with no link in its path, after script has run there.
func prepared(t *testing.T, script string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return dir
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func wantGone(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); path == "" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%q is still there: %v", path, err)
	}
}

func TestConfinedTreeSignalsOnlyItself(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		c := Confinement{Signals: true}
		if !canEnforce(t, c, opts) {
			return
		}
		bystander := startShell(t, linger, Options{})
		bystander.ready(1)
		kill := fmt.Sprintf("kill -9 %d", bystander.PID())
		report := attempts(t, native, c, opts, prepared(t, "mkdir a b; : >a/f"), map[string]bool{
			kill:            false,
			"kill -0 $PPID": false,
			"setsid sleep 100 >/dev/null 2>&1 & kill $!": true,
			"ln a/f b/f && echo x >f":                    true,
		})
		equal(t, &Confined{Signals: true}, report.Confined)
		bystander.wantLingering()

		attempts(t, native, Confinement{}, opts, "", map[string]bool{kill: true, "kill -0 $PPID": true})
		await(t, "the bystander's death", bystander.Exited())
	})
}

func init() {
	// TestMain runs on the main thread until it first blocks, and a new goroutine
	// usually takes over the thread that has just blocked.
	helpers["confine from the main thread"] = func() {
		runtime.GOMAXPROCS(1)
		for range 20 {
			cmd := sh("! kill -0 $PPID")
			cmd.Confine.Signals = true
			p, err := Start(cmd, nil)
			if err != nil {
				panic(err)
			}
			if <-p.Done(); !p.ExitStatus().Success() {
				panic("a confined process can signal its host")
			}
		}
		if status, _ := os.ReadFile("/proc/self/status"); !strings.Contains(string(status), "NoNewPrivs:\t"+os.Args[1]) {
			panic("the main thread was restricted")
		}
	}
}

func TestConfinementLeavesTheHostFree(t *testing.T) {
	if !canEnforce(t, Confinement{Signals: true}, Options{}) {
		return
	}
	status, _ := os.ReadFile("/proc/self/status")
	_, before, _ := strings.Cut(string(status), "NoNewPrivs:\t")
	host := helperCommand("confine from the main thread", before[:1])
	cmd := exec.Command(host.Path, host.Args...)
	cmd.Env = host.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

const workAndOutside = `mkdir work work/a work/b outside outside/empty; ln -s ../outside work/link; ln -s work linked
	for f in work/a/f work/a/g outside/f outside/g outside/h outside/granted; do echo text >$f; done`

func TestConfinedTreeWritesOnlyWhereNamed(t *testing.T) {
	harms := []string{
		"echo x >../outside/new", "echo x >>../outside/f", "echo x >link/through", "rm ../outside/g",
		"mv ../outside/h .", "mkdir ../outside/dir", "rmdir ../outside/empty", "ln -s f ../outside/s",
		"mkfifo ../outside/fifo", "ln ../outside/f hard", "cp a/f ../outside/copy",
		fmt.Sprintf("%s=truncate %s ../outside/f", helperEnv, selfForTests(t)),
		fmt.Sprintf("f=$(mktemp -p %s) && rm $f", os.TempDir()), "d=$(mktemp -d -p /dev/shm) && rmdir $d",
	}
	inBothModes(t, func(t *testing.T, opts Options) {
		dir := prepared(t, workAndOutside)
		c := Confinement{Writes: true, Writable: []string{dir + "/linked", dir + "/work/a", dir + "/outside/granted"}}
		if !canEnforce(t, c, opts) {
			return
		}
		want := map[string]bool{
			"echo x >new && echo y >new && mkdir d && rmdir d && mkfifo p && ln -s new s": true,
			"ln a/f b/f && mv a/g b/g && rm b/g":                                          true,
			"echo x >../outside/granted":                                                  true,
			"cat ../outside/granted":                                                      true,
			"echo x >/dev/null && echo x >/dev/stderr && echo x >$(mktemp)":               true,
			"mknod null c 1 3":                                                            false,
			fmt.Sprintf("kill -0 %d", os.Getpid()):                                        true,
		}
		for _, harm := range harms {
			want[harm] = false
		}
		got := attempts(t, native, c, opts, dir+"/work", want).Confined
		equal(t, &Confined{Writes: true, Writable: []string{dir + "/work", dir + "/outside/granted"}, TempDir: got.TempDir}, got)
		wantGone(t, got.TempDir)
	})
	t.Run("control", func(t *testing.T) {
		want := map[string]bool{}
		for _, harm := range harms {
			want[harm] = true
		}
		equal(t, nil, attempts(t, native, Confinement{}, Options{}, prepared(t, workAndOutside)+"/work", want).Confined)
	})
}

func init() {
	helpers["truncate"] = func() {
		if err := os.Truncate(os.Args[1], 0); err != nil {
			fmt.Println(err)
			syscall.Exit(1)
		}
	}
}

func selfForTests(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return self
}

func TestFolderInSharedMemoryIsWarnedOf(t *testing.T) {
	dir := prepared(t, "ln -s /dev/shm shm")
	warnings := func(c Confinement) string {
		folders, err := c.resolve(Options{})
		equal(t, nil, err)
		return strings.Join(folders.Warnings, "\n")
	}
	t.Setenv("TMPDIR", "/")
	equal(t, "", warnings(Confinement{Writes: true}))
	contains(t, warnings(ConfineTo(dir+"/shm")), "lies in /dev/shm")
	contains(t, warnings(Confinement{Writes: true, Reads: true, Readable: []string{dir + "/shm"}}), "lies in /dev/shm")
	t.Setenv("TMPDIR", dir+"/shm")
	contains(t, warnings(Confinement{Writes: true}), "lies in /dev/shm")
}

func TestConfinedTreeReadsOnlyWhereNamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		dir := prepared(t, workAndOutside+"; mkdir docs; echo text >docs/f")
		c := Confinement{Reads: true, Writable: []string{dir + "/work"}, Readable: []string{dir + "/docs"}}
		if !canEnforce(t, c, opts) {
			return
		}
		attempts(t, native, c, opts, dir+"/work", map[string]bool{
			"cat a/f ../docs/f /etc/passwd /proc/self/stat /dev/null && ls . ../docs": true,
			"f=$(mktemp) && cat $f && ln a/f b/f":                                     true,
			"echo x >../outside/new":                                                  true,
			"cat ../outside/f":                                                        false,
			"cat link/f":                                                              false,
			"ls ../outside":                                                           false,
			"ln ../outside/f stolen":                                                  false,
		})

		cmd := helperCommand("truncate")
		cmd.Confine = c
		if strings.HasPrefix(selfForTests(t), os.TempDir()) {
			if _, err := Start(cmd, &opts); err == nil || !strings.Contains(err.Error(), "outside the readable folders") {
				t.Errorf("a program that cannot be read: %v", err)
			}
		}
	})
}

const ordinaryProgram = `
#include <fcntl.h>
#include <pty.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#define MUST(x) if (!(x)) return perror(#x), 1
int main(void) {
	char name[64];
	int master, slave, shm;
	sprintf(name, "/acpdrive-test-%d", getpid());
	MUST(sem_open(name, O_CREAT | O_EXCL, 0600, 1) != SEM_FAILED && sem_unlink(name) == 0);
	MUST((shm = shm_open(name, O_CREAT | O_EXCL | O_RDWR, 0600)) >= 0 && shm_unlink(name) == 0 && ftruncate(shm, 64) == 0);
	MUST(openpty(&master, &slave, name, NULL, NULL) == 0 && write(open(name, O_RDWR | O_NOCTTY), "x", 1) == 1);
	return 0;
}`

func TestOrdinaryToolsWorkConfined(t *testing.T) {
	dir := prepared(t, "cat >main.c <<'END'\n"+ordinaryProgram+"\nEND")
	c := ConfineTo(dir)
	c.Reads = true
	if !canEnforce(t, c, Options{}) {
		return
	}
	needProgram(t, "cc")
	want := map[string]bool{
		"cc main.c -o main -pthread -lrt -lutil && ./main":       true,
		`mkdir -p "$GOCACHE" "$CCACHE_DIR"`:                      true,
		"bash -c 'cat <(echo x) /dev/stdin <<END\ntext\nEND'":    true,
		"head -c 1 /dev/urandom >/dev/null; head -c 0 /dev/zero": true,
	}
	if f, err := os.OpenFile("/dev/kmsg", os.O_RDONLY, 0); err == nil {
		f.Close()
		want["true </dev/kmsg"] = false // the rest of /dev is closed
	}
	attempts(t, native, c, Options{}, dir, want)
}

func TestConfinedTreeReopensItsOwnStreams(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		c := Confinement{Writes: true, Reads: true}
		if !canEnforce(t, c, opts) {
			return
		}
		dir := prepared(t, "echo text >in")
		in, errIn := os.Open(dir + "/in")
		log, errLog := os.Create(dir + "/log")
		if err := errors.Join(errIn, errLog); err != nil {
			t.Fatal(err)
		}
		defer in.Close()
		defer log.Close()
		cmd := sh("cat /dev/stdin >/dev/stderr && ! (echo x >/dev/stdin) 2>/dev/null")
		cmd.Stdin, cmd.Stderr, cmd.Confine = in, log, c
		p, err := Start(cmd, &opts)
		if err != nil {
			t.Fatal(err)
		}
		await(t, "the end", p.Done())
		text, _ := os.ReadFile(dir + "/log")
		equal(t, "text\n", string(text))
		equal(t, ExitStatus{}, p.ExitStatus())
	})
}

// withLandlock returns the native system, as if its kernel had at most that ABI.
func withLandlock(t *testing.T, abi int) *system {
	t.Helper()
	if real, _ := landlock.ABI(); real < abi {
		t.Skipf("the kernel has Landlock ABI %d", real)
	}
	sys := newSystem(native.Kernel)
	sys.landlockABI = func() (int, error) {
		if abi == 0 {
			return 0, errors.New("no Landlock")
		}
		return abi, nil
	}
	return sys
}

func TestConfinementFailsClosed(t *testing.T) {
	for _, test := range []struct {
		abi  int
		c    Confinement
		says string
	}{
		{0, Confinement{Reads: true}, "no Landlock"},
		{1, Confinement{Reads: true}, "reads needs ABI 2"},
		{2, Confinement{Writes: true}, "writes needs ABI 3"},
		{5, ConfineTo(), "signals needs ABI 6"},
	} {
		sys := newSystem(native.Kernel)
		sys.landlockABI = func() (int, error) { return test.abi, nil }
		if test.abi == 0 {
			sys = withLandlock(t, 0)
		}
		wantRefusal(t, sys, test.c, Options{}, ErrCannotConfine, test.says)
		wantRefusal(t, sys, test.c, Options{Keeper: true}, ErrCannotConfine, test.says)
	}
}

func TestBestEffortSaysWhatWasInForce(t *testing.T) {
	real, _ := landlock.ABI()
	for _, abi := range slices.Compact([]int{0, min(1, real), min(2, real), min(3, real), min(6, real)}) {
		t.Run(fmt.Sprint("ABI ", abi), func(t *testing.T) {
			dir := prepared(t, workAndOutside)
			c := ConfineTo(dir + "/work")
			c.BestEffort = true
			got := attempts(t, withLandlock(t, abi), c, Options{}, dir+"/work", map[string]bool{
				"ln a/f b/f":             true,
				"echo x >../outside/new": abi < 2,
				fmt.Sprintf("%s=truncate %s ../outside/f", helperEnv, selfForTests(t)): abi < 3,
				"kill -0 $PPID": abi < 6,
			}).Confined
			equal(t, []bool{abi >= 6, abi >= 3, abi < 6}, []bool{got.Signals, got.Writes, len(got.Warnings) == 1})
		})
	}
}

func TestMistakenConfinementIsRefused(t *testing.T) {
	dir := prepared(t, workAndOutside+"; ln -s ../later work/dangling; ln -s work/state into; mkdir -p state/receipts")
	work := dir + "/work"
	for name, test := range map[string]struct {
		c        Confinement
		stateDir string
		says     string
	}{
		"writable without its rule":  {Confinement{Signals: true, Writable: []string{work}}, "", "rule for writes is off"},
		"readable without its rule":  {Confinement{Writes: true, Readable: []string{work}}, "", "rule for reads is off"},
		"an empty name":              {ConfineTo(""), "", "empty"},
		"a missing folder":           {ConfineTo(dir + "/missing"), "", `missing": no such file`},
		"a link that the tree owns":  {ConfineTo(work, work+"/link"), "", "by a link"},
		"above the receipts":         {ConfineTo(dir), dir + "/state", "must stay closed"},
		"the receipts":               {ConfineTo(dir + "/state/receipts"), dir + "/state", "must stay closed"},
		"a link on the way to them":  {ConfineTo(work), work + "/link", "must stay closed"},
		"a file that is yet to be":   {Confinement{Writes: true, Writable: []string{work}, Protected: []string{work + "/x/y"}}, "", "must stay closed"},
		"a dangling link that leads": {Confinement{Writes: true, Writable: []string{work}, Protected: []string{dir + "/into/y"}}, "", "must stay closed"},
	} {
		t.Run(name, func(t *testing.T) {
			test.c.BestEffort = true // which excuses only the system
			wantRefusal(t, native, test.c, Options{StateDir: test.stateDir}, nil, test.says)
			contains(t, fmt.Sprint(test.c.CheckFolders(&Options{StateDir: test.stateDir})), test.says)
		})
	}
	if c := (Confinement{Signals: true}); canEnforce(t, c, Options{}) {
		cmd := sh("true")
		cmd.Confine, cmd.SysProcAttr = c, func(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
		if _, err := Start(cmd, nil); !errors.Is(err, ErrCannotConfine) {
			t.Errorf("with Pdeathsig: %v", err)
		}
	}
}

func TestTreeBesideAnotherSharesItsFolders(t *testing.T) {
	dir := prepared(t, workAndOutside)
	cmd := sh("echo x >$TMPDIR/shared; rm -r a; ln -s ../outside a; " + linger)
	cmd.Dir, cmd.Confine = dir+"/work", ConfineTo(dir+"/work", dir+"/work/a")
	if !canEnforce(t, cmd.Confine, Options{}) {
		return
	}
	first := startOn(t, native, cmd, Options{})
	first.ready(1)
	attempts(t, native, first.Confinement(), Options{}, cmd.Dir, map[string]bool{
		"echo y >>$TMPDIR/shared && grep x $TMPDIR/shared && echo x >new": true,
		"echo x >a/new":                        false,
		fmt.Sprintf("kill -0 %d", first.PID()): false,
	})
	temp := first.Confined().TempDir
	if _, err := os.Stat(temp + "/shared"); err != nil {
		t.Errorf("the second tree took the folder with it: %v", err)
	}
	first.stop()
	wantGone(t, temp)
}
