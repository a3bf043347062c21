package teardown

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	never   = time.Hour        // a wait that the test must not sit through
	timeout = 30 * time.Second // for an event that must come
	brief   = 30 * time.Millisecond
)

// Shell fragments. Each process that lingers prints its PID, then reads
// descriptor 2, a pipe that the test closes last: nothing outlives a failure.
const (
	linger         = `echo $$; exec cat <&2`
	stubborn       = `trap "" TERM; ` + linger
	inGroup        = `sh -c '` + linger + `' & `
	stubbornChild  = `sh -c '` + stubborn + `' & `
	daemon         = `(setsid sh -c '` + linger + `' &); `
	scrubbedChild  = `env -i setsid sh -c '` + linger + `' & `
	scrubbedDaemon = `(env -i setsid sh -c '` + stubborn + `' &); `
	untilHangup    = `echo $$; read _; `
)

// shell is a tree under test. All of its processes hold the write end of out,
// so EOF there shows that they are gone without any help from the scanner.
type shell struct {
	*Process
	t        *testing.T
	stdin    *os.File
	out      *os.File
	lines    *bufio.Reader
	lifeline *os.File

	mu      sync.Mutex
	signals []Signal
	log     bytes.Buffer
}

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func sh(script string) Command { return Command{Path: "sh", Args: []string{"-c", script}} }

// startShell runs script. Closing its stdin is the Hangup if opts has an ExitGrace.
func startShell(t *testing.T, script string, opts Options) *shell {
	t.Helper()
	return startOn(t, native, sh(script), opts)
}

func startOn(t *testing.T, sys *system, cmd Command, opts Options) *shell {
	t.Helper()
	s := &shell{t: t}
	cmd.Stdin, s.stdin = pipe(t)
	cmd.Stdout, cmd.Stderr = s.connect()
	if opts.ExitGrace != 0 && cmd.Hangup == nil {
		cmd.Hangup = func() { s.stdin.Close() }
	}
	if opts.TermGrace == 0 {
		opts.TermGrace = never
	}
	opts.Logger = slog.New(slog.NewTextHandler(s, nil))
	onSignal := opts.OnSignal
	opts.OnSignal = func(sent Signal) {
		s.mu.Lock()
		s.signals = append(s.signals, sent)
		s.mu.Unlock()
		if onSignal != nil {
			onSignal(sent)
		}
	}
	var err error
	if s.Process, err = sys.start(cmd, opts.withDefaults()); err != nil {
		t.Fatal(err)
	}
	cmd.Stdin.Close()
	cmd.Stdout.Close()
	cmd.Stderr.Close()
	t.Cleanup(func() {
		s.lifeline.Close()
		_, _ = s.Stop(ended())
	})
	return s
}

// connect returns the tree's ends of out and of the lifeline.
func (s *shell) connect() (stdout, stderr *os.File) {
	s.out, stdout = pipe(s.t)
	stderr, s.lifeline = pipe(s.t)
	s.lines = bufio.NewReader(s.out)
	return stdout, stderr
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (s *shell) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *shell) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *shell) sent() []Signal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.signals)
}

func (s *shell) line() string {
	s.t.Helper()
	_ = s.out.SetReadDeadline(time.Now().Add(timeout))
	line, err := s.lines.ReadString('\n')
	if err != nil {
		s.t.Fatalf("read a line: %q, %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

// ready waits for n processes to print their PIDs, and returns those that are
// not the leader's, sorted.
func (s *shell) ready(n int) []int {
	s.t.Helper()
	var pids []int
	for range n {
		pid, err := strconv.Atoi(s.line())
		if err != nil {
			s.t.Fatal(err)
		}
		if pid != s.PID() {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// stop stops the tree and checks that nothing is left.
func (s *shell) stop() Report {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	defer cancel()
	report, err := s.Stop(ctx)
	if err != nil || ctx.Err() != nil {
		s.t.Fatalf("Stop: %v; its context: %v", err, ctx.Err())
	}
	s.wantEmpty()
	return report
}

func (s *shell) wantEmpty() {
	s.t.Helper()
	_ = s.out.SetReadDeadline(time.Now().Add(timeout))
	if _, err := io.Copy(io.Discard, s.lines); err != nil {
		s.t.Fatalf("a process of the tree still holds its stdout: %v", err)
	}
}

// wantLingering checks that a process still reads the lifeline.
func (s *shell) wantLingering() {
	s.t.Helper()
	if _, err := s.lifeline.WriteString("alive\n"); err != nil {
		s.t.Fatalf("no process is left: %v", err)
	}
	equal(s.t, "alive", s.line())
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, ignoreUsage); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

func await(t *testing.T, what string, event <-chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(timeout):
		t.Fatalf("timed out waiting for %s", what)
	}
}

// eventually is for states of which the kernel sends no event.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func pidsOf(survivors []Survivor) []int {
	var pids []int
	for _, s := range survivors {
		pids = append(pids, s.PID)
	}
	slices.Sort(pids)
	return pids
}

// inBothModes runs test without and with a keeper.
func inBothModes(t *testing.T, test func(t *testing.T, opts Options)) {
	t.Run("direct", func(t *testing.T) { test(t, Options{}) })
	t.Run("keeper", func(t *testing.T) { test(t, Options{Keeper: true}) })
}

func evidenceOf(opts Options) Evidence {
	if opts.Keeper {
		return EvidenceKeeper
	}
	return EvidenceScan
}

// helperCommand runs the test binary as the named helper.
func helperCommand(name string, args ...string) Command {
	return Command{Path: os.Args[0], Args: args, Env: append(os.Environ(), helperEnv+"="+name)}
}

var (
	byTerm = ExitStatus{Code: -1, Signal: "SIGTERM"}
	byKill = ExitStatus{Code: -1, Signal: "SIGKILL"}
)
