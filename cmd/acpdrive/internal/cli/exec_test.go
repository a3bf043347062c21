//go:build unix

package cli_test

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/teardown"
)

// A shellUnderExec is acpdrive exec with a shell script for its command.
type shellUnderExec struct {
	*client
	in, out *os.File // the test's ends
	lines   *bufio.Reader
	// held is the read end of standard error, which every process of the tree holds.
	held *os.File
}

// execShell prepares the command with an input that stays open.
func execShell(t *testing.T, script string, flags ...string) *shellUnderExec {
	c := newClient(t, t.TempDir(), slices.Concat([]string{"exec"}, flags, []string{"--", "sh", "-c", script})...)
	s := &shellUnderExec{client: c}
	c.Dir = t.TempDir()
	c.Stdin, s.in = c.pipe()
	s.out, c.Stdout = c.pipe()
	s.held, c.Stderr = c.pipe()
	s.lines = bufio.NewReader(s.out)
	return s
}

func (s *shellUnderExec) start() {
	s.client.start()
	for _, end := range []any{s.Stdin, s.Stdout, s.Stderr} {
		end.(*os.File).Close()
	}
	_ = s.out.SetReadDeadline(time.Now().Add(patience))
	_ = s.held.SetReadDeadline(time.Now().Add(patience))
}

func (s *shellUnderExec) wantLine(want string) {
	s.t.Helper()
	if got, err := s.lines.ReadString('\n'); got != want+"\n" {
		s.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

// wantEnd waits until no process is left that holds standard error, and checks the code.
func (s *shellUnderExec) wantEnd(code int) string {
	s.t.Helper()
	if _, err := s.stderr.ReadFrom(s.held); err != nil {
		s.t.Fatalf("something is left running: %v; stderr:\n%s", err, &s.stderr)
	}
	s.wantExit(code)
	return s.stderr.String()
}

// leaveChild starts a process that only a teardown ends in time.
const leaveChild = "sleep 100 & echo ready; "

func TestExecPassesEveryByte(t *testing.T) {
	t.Parallel()
	data := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	c := newClient(t, t.TempDir(), "exec", "--grace", "1m", "--", "sh", "-c", `cat; printf '\033[1m\377\r' >&2; exit 42`)
	c.Stdin = bytes.NewReader(data)
	if c.wantExit(42); !bytes.Equal(c.stdout.Bytes(), data) || c.stderr.String() != "\033[1m\377\r" {
		t.Errorf("stdout has %d bytes for %d, or others; stderr is %q", c.stdout.Len(), len(data), &c.stderr)
	}
}

func TestExecGivesAShellsExitCodes(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		args   []string
		code   int
		stderr string
	}{
		{[]string{"--", "true"}, 0, ""},
		{[]string{"--agent", "stub"}, 0, ""},
		{[]string{"--", "sh", "-c", "exit 255"}, 255, ""},
		{[]string{"--", "sh", "-c", "kill -TERM $$"}, 143, ""},
		{[]string{"--env", "A=7", "--unset-env", "TERM", "--", "sh", "-c", "printenv TERM || exit $A"}, 7, ""},
		{[]string{"--", "no-such-program"}, 127, "not found"},
		{[]string{"--", "./exec_test.go"}, 126, "not executable"},
		{[]string{"true"}, 2, "put -- before"},
		{[]string{"--permissions", "deny", "--", "true"}, 2, "unknown flag"},
	} {
		c := newClient(t, t.TempDir(), append([]string{"exec", "--grace", "1m"}, tc.args...)...)
		c.wantExit(tc.code)
		if got := c.stderr.String(); !strings.Contains(got, tc.stderr) || tc.stderr == "" && got != "" || c.stdout.Len() > 0 {
			t.Errorf("%q: stdout %q, stderr %q; want none and %q", tc.args, &c.stdout, got, tc.stderr)
		}
	}
}

func TestExecGives127ForAnAgentThatIsNotInstalled(t *testing.T) {
	t.Parallel()
	c := newClient(t, t.TempDir(), "exec", "--agent", "claude")
	c.Env = append(c.Env, "PATH="+t.TempDir())
	if c.wantExit(127); !strings.Contains(c.stderr.String(), "npm install") {
		t.Errorf("stderr does not say how to install it: %s", &c.stderr)
	}
}

func TestExecLeavesNothing(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		// A child inherits an ignored signal, but not a caught one.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	const deaf, reads = "exec sleep 100", "cat; exit 9"
	for name, tc := range map[string]struct {
		script, grace string
		end           func(*shellUnderExec)
		code          int
		stderr        string
	}{
		"command exits":           {"exit 3", "1h", func(*shellUnderExec) {}, 3, "left running"},
		"input closes":            {reads, "1h", func(s *shellUnderExec) { s.in.Close() }, 9, "left running"},
		"input closes unheeded":   {deaf, "50ms", func(s *shellUnderExec) { s.in.Close() }, 143, "the input closed, so"},
		"output is gone":          {reads, "1h", func(s *shellUnderExec) { s.out.Close() }, 9, "left running"},
		"output is gone unheeded": {deaf, "50ms", func(s *shellUnderExec) { s.out.Close() }, 143, "the output is gone, so"},
		"hung up":                 {reads, "1h", func(s *shellUnderExec) { s.signal(syscall.SIGHUP) }, 129, "hung up"},
		"terminated":              {deaf, "50ms", func(s *shellUnderExec) { s.signal(syscall.SIGTERM) }, 143, "terminated"},
		"quit":                    {deaf, "1h", func(s *shellUnderExec) { s.signal(syscall.SIGQUIT) }, 131, "KILL"},
		"killed":                  {deaf, "50ms", func(s *shellUnderExec) { s.signal(syscall.SIGKILL) }, -1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := execShell(t, leaveChild+tc.script, "--grace", tc.grace)
			s.start()
			s.wantLine("ready")
			tc.end(s)
			if got := s.wantEnd(tc.code); !strings.Contains(got, tc.stderr) {
				t.Errorf("stderr lacks %q:\n%s", tc.stderr, got)
			}
		})
	}
}

func TestExecSeesItsInputCloseBehindWhatIsUnread(t *testing.T) {
	t.Parallel()
	s := execShell(t, "exec sleep 100", "--grace", "50ms")
	// A socket, whose peer shuts down only its writing, as Node does.
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours := os.NewFile(uintptr(pair[0]), "ours")
	defer ours.Close()
	s.Stdin = os.NewFile(uintptr(pair[1]), "theirs")
	s.start()
	if _, err := ours.Write(make([]byte, 64<<10+1)); err != nil { // a byte more than the command's pipe holds
		t.Fatal(err)
	}
	if err := syscall.Shutdown(pair[0], syscall.SHUT_WR); err != nil {
		t.Fatal(err)
	}
	s.wantEnd(143)
}

func TestExecKeepsACommandThatClosesItsOwnInput(t *testing.T) {
	t.Parallel()
	s := execShell(t, "mkfifo go; exec <&-; echo ready; cat go", "--grace", "0")
	s.start()
	s.wantLine("ready")
	if _, err := s.in.Write(make([]byte, 1<<20)); err != nil {
		t.Fatal(err)
	}
	fifo, err := os.OpenFile(filepath.Join(s.Dir, "go"), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer fifo.Close()
	_, _ = io.WriteString(fifo, "alive\n")
	s.wantLine("alive")
	fifo.Close()
	s.wantEnd(0)
}

func TestExecLimitsTheTree(t *testing.T) {
	t.Parallel()
	s := execShell(t, "for i in 1 2 3 4 5 6; do sleep 100 & done; wait", "--max-processes", "3")
	s.start()
	if got := s.wantEnd(5); !strings.Contains(got, "process limit") || strings.Contains(got, "so the command was signalled") {
		t.Errorf("stderr must give the limit as the one cause:\n%s", got)
	}
}

func TestExecConfinesToItsDirectoryAndAKnownAgentsState(t *testing.T) {
	t.Parallel()
	if has, _ := teardown.SupportedConfinement(nil); !has.Writes {
		t.Skip(has.Missing)
	}
	home, bin := t.TempDir(), t.TempDir()
	agent := filepath.Join(bin, "claude-agent-acp")
	script := `for dir in . "$HOME/.claude" "$HOME"; do touch "$dir/file" 2>/dev/null && echo yes || echo no; done`
	if err := os.WriteFile(agent, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	c := newClient(t, t.TempDir(), "exec", "--grace", "1m", "--confine=writes", "--env", "HOME="+home, "--unset-env", "CLAUDE_CONFIG_DIR,XDG_CACHE_HOME", "--", agent)
	c.Dir = t.TempDir()
	if c.wantExit(0); c.stdout.String() != "yes\nyes\nno\n" {
		t.Errorf("it could write in its directory, its state and its home: %q", &c.stdout)
	}
}

func TestExecGrantsNoHomeDirectoryAndSaysWhatToType(t *testing.T) {
	t.Parallel()
	if has, _ := teardown.SupportedConfinement(nil); !has.Writes {
		t.Skip(has.Missing)
	}
	above := t.TempDir()
	home := above + "/home"
	if err := os.MkdirAll(home+"/project", 0o700); err != nil {
		t.Fatal(err)
	}
	const script = `for dir in "$HOME" "$HOME/project"; do touch "$dir/file" 2>/dev/null && echo yes || echo no; done`
	const advice = "acpdrive: warning: --confine grants no workspace"
	for _, tc := range []struct {
		dir, flag, could, stderr string
	}{
		{home, "", "no\nno\n", advice},
		{above, "", "no\nno\n", advice},
		{home, "--allow-write=project", "no\nyes\n", ""},
		{home + "/project", "", "no\nyes\n", ""},
	} {
		args := slices.Concat(strings.Fields("exec --grace 1m --confine=writes "+tc.flag), []string{"--", "sh", "-c", script})
		c := newClient(t, home+"/state", args...)
		c.Dir, c.Env = tc.dir, append(c.Env, "HOME="+home)
		c.wantExit(0)
		if got := c.stderr.String(); c.stdout.String() != tc.could || !strings.Contains(got, tc.stderr) || tc.stderr == "" && got != "" {
			t.Errorf("in %s %s it could write %q, want %q; stderr: %s", tc.dir, tc.flag, &c.stdout, tc.could, got)
		}
	}
}
