package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// patience bounds each wait for the command, so that a hang names its test.
const patience = time.Minute

// A client is one acpdrive process.
type client struct {
	*exec.Cmd
	t              *testing.T
	stateDir       string
	stdout, stderr bytes.Buffer
}

func newClient(t *testing.T, stateDir string, args ...string) *client {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	c := &client{Cmd: exec.CommandContext(ctx, "acpdrive", args...), t: t, stateDir: stateDir}
	c.Env = append(os.Environ(), "ACPDRIVE_STATE_DIR="+stateDir, "TERM=xterm", "NO_COLOR=")
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	t.Cleanup(func() {
		cancel()
		_ = c.Wait() // an error if it was never started, or has been waited for
	})
	return c
}

// runOn prepares acpdrive run with a stub for its agent.
func runOn(t *testing.T, scenario stubagent.Scenario, args ...string) (*client, *stubtest.Stub) {
	stub := stubtest.New(t, scenario)
	return newClient(t, t.TempDir(), append(append([]string{"run"}, args...), stubArgs(stub)...)...), stub
}

func (c *client) start() {
	c.t.Helper()
	if err := c.Start(); err != nil {
		c.t.Fatal(err)
	}
}

// wantExit waits for the process, which it starts if need be.
func (c *client) wantExit(code int) {
	c.t.Helper()
	if c.Process == nil {
		c.start()
	}
	if err := c.Wait(); c.ProcessState.ExitCode() != code {
		c.t.Fatalf("exit: %v, want code %d; stderr:\n%s", err, code, &c.stderr)
	}
}

func TestLargeRepliesArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	const burst, frame = 20000, 12 << 20
	c, _ := runOn(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Flood{Count: burst, Text: "${i},"}, stubagent.Flood{Size: frame},
	}}, "go")
	c.wantExit(0)
	var want strings.Builder
	for i := range burst {
		fmt.Fprintf(&want, "%d,", i)
	}
	want.WriteString(strings.Repeat("x", frame) + "\n")
	if c.stdout.String() != want.String() {
		t.Errorf("the reply has %d bytes and differs from the %d that were sent", c.stdout.Len(), want.Len())
	}
}

func TestTurnMayBeLongerThanAnyQueue(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Flood{Count: 66, Size: 1 << 20}}}, "go")
	c.Stdout = nil
	c.wantExit(0)
}

func TestTimeoutEndsAnAgentThatDoesNotReadItsPrompt(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, stubagent.Scenario{On: map[string]stubagent.Steps{"session/new": {stubagent.StopReading{}}}},
		"--timeout", "200ms", "--grace", "100ms", "-")
	c.Stdin = strings.NewReader(strings.Repeat("p", 2<<20))
	c.wantExit(124)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessPromptIsRefused(t *testing.T) {
	t.Parallel()
	c := newClient(t, t.TempDir(), "run", "--agent", "stub", "-")
	c.Stdin = endless{}
	if c.wantExit(2); !strings.Contains(c.stderr.String(), "over 64 MiB") {
		t.Errorf("stderr: %s", &c.stderr)
	}
}

func (c *client) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func TestClosedStdoutCancelsTheTurnAndEndsTheAgent(t *testing.T) {
	t.Parallel()
	c, stub := runOn(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Child{Setsid: true}, stubagent.Say("nobody reads this"), stubagent.AwaitCancel{},
	}}, "go")
	r, w := c.pipe()
	r.Close()
	c.Stdout = w
	c.wantExit(141)
	stub.Await("session/cancel")
	if strings.Contains(c.stderr.String(), "acpdrive:") {
		t.Errorf("a reader that has had enough is no error; stderr: %s", &c.stderr)
	}
}

func TestSlowReaderGetsAllAndDoesNotKeepTheAgent(t *testing.T) {
	t.Parallel()
	const chunks, size = 100, 20000
	c, stub := runOn(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Flood{Count: chunks, Size: size}}}, "go")
	r, w := c.pipe()
	c.Stdout = w
	c.start()
	w.Close()
	stub.Await("session/close")
	stub.AwaitExit()
	if n, err := c.stdout.ReadFrom(r); n != chunks*size+1 {
		t.Errorf("read %d bytes, %v; want %d", n, err, chunks*size+1)
	}
	c.wantExit(0)
}
