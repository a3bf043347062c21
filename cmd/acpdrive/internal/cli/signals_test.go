//go:build unix

package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
)

func (c *client) signal(sig syscall.Signal) {
	c.t.Helper()
	if err := c.Process.Signal(sig); err != nil {
		c.t.Fatal(err)
	}
}

// unending is an agent that only KILL ends, with a child of the same kind.
func unending(steps ...stubagent.Step) stubagent.Scenario {
	turn := append(stubagent.Steps{stubagent.Child{Stubborn: true, Setsid: true}}, steps...)
	return stubagent.Scenario{IgnoreEOF: true, IgnoreTerm: true, Turn: append(turn, stubagent.Mark("ready"), stubagent.Hang{})}
}

func TestSignalCancelsTheTurnWhateverTheAgentAnswers(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		c, stub := runOn(t, stubagent.Scenario{Turn: stubagent.Steps{
			stubagent.Mark("ready"), stubagent.AwaitCancel{}, stubagent.Say("ok"), stubagent.End("end_turn"),
		}}, "--format", "json", "go")
		c.start()
		stub.AwaitMark("ready")
		c.signal(sig)
		c.wantExit(128 + int(sig))
		if want := `"stopReason":"end_turn","text":"ok","cancelled":true`; !strings.Contains(c.stdout.String(), want) {
			t.Errorf("%v: stdout lacks %s:\n%s", sig, want, &c.stdout)
		}
	}
}

func TestSecondSignalKillsAtOnce(t *testing.T) {
	t.Parallel()
	c, stub := runOn(t, unending(), "--grace", "1h", "go")
	c.start()
	stub.AwaitMark("ready")
	c.signal(syscall.SIGTERM)
	stub.Await("session/cancel")
	c.signal(syscall.SIGINT)
	if c.wantExit(143); !strings.Contains(c.stderr.String(), "KILL") {
		t.Errorf("no warning of the KILL: %s", &c.stderr)
	}
}

func TestSignalEndsAHandshake(t *testing.T) {
	t.Parallel()
	c, stub := runOn(t, stubagent.Scenario{On: map[string]stubagent.Steps{"initialize": {stubagent.Hang{}}}}, "--start-timeout", "0", "go")
	c.start()
	stub.Await("initialize")
	c.signal(syscall.SIGINT)
	c.wantExit(130)
}

func TestSignalEndsTheWaitForAPrompt(t *testing.T) {
	t.Parallel()
	c := newClient(t, t.TempDir(), "run", "--agent", "stub", "-")
	r, w := c.pipe()
	c.Stdin = r
	c.start()
	if _, err := w.Write(make([]byte, 2<<20)); err != nil { // returns once the command is reading
		t.Fatal(err)
	}
	c.signal(syscall.SIGTERM)
	c.wantExit(143)
}

func TestStalledStreamsStopNeitherSignalNorTeardown(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]stubagent.Step{
		"stdout": stubagent.Flood{Count: 4, Size: 1 << 20},
		"stderr": stubagent.Tool{Title: strings.Repeat("t", 2<<20)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, stub := runOn(t, unending(step), "--grace", "100ms", "go")
			_, c.Stdout = c.pipe()
			_, c.Stderr = c.pipe()
			c.start()
			stub.AwaitMark("ready")
			c.signal(syscall.SIGTERM)
			c.wantExit(143)
		})
	}
}

func TestFullDiskOnStdoutIsAFailure(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	c, _ := runOn(t, stubagent.Scenario{}, "hello")
	c.Stdout = full
	if c.wantExit(1); !strings.Contains(c.stderr.String(), "no space left") {
		t.Errorf("stderr: %s", &c.stderr)
	}
}

func TestKilledClientLeavesNothing(t *testing.T) {
	t.Parallel()
	c, stub := runOn(t, unending(), "--grace", "100ms", "go")
	c.Stdout, c.Stderr = nil, nil
	c.start()
	stub.AwaitMark("ready")
	c.signal(syscall.SIGKILL)
	stub.AwaitExit()
}

// finding runs ps or reap, which must have one verdict to give.
func (c *client) finding(args ...string) (f teardown.Finding) {
	c.t.Helper()
	judge := newClient(c.t, c.stateDir, append(args, "--format", "json")...)
	judge.wantExit(0)
	if err := json.Unmarshal(judge.stdout.Bytes(), &f); err != nil {
		c.t.Fatalf("%v: %s", err, &judge.stdout)
	}
	return f
}

func TestReapEndsAnAgentOnlyOnceItsOwnersAreGone(t *testing.T) {
	t.Parallel()
	c, stub := runOn(t, unending(), "go")
	c.Stdout, c.Stderr = nil, nil
	c.start()
	stub.AwaitMark("ready")
	owned := c.finding("reap")
	if owned.Verdict != teardown.VerdictOwned || owned.PID != stub.Processes()[0].PID || owned.OwnerPID <= 1 {
		t.Fatalf("with its owners alive: %+v", owned)
	}

	// Stopped, the client can neither clean up after its keeper nor free its PID.
	c.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(c.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(owned.OwnerPID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	c.signal(syscall.SIGKILL)
	c.wantExit(-1)
	for c.finding("ps").Verdict == teardown.VerdictOwned { // until the keeper has died
	}

	table := newClient(t, c.stateDir, "ps")
	if table.wantExit(0); !strings.Contains(table.stdout.String(), "\norphan ") {
		t.Errorf("ps:\n%s", &table.stdout)
	}
	if f := c.finding("reap", "--grace", "0"); f.Verdict != teardown.VerdictOrphan || !f.Removed {
		t.Errorf("with its owners gone: %+v", f)
	}
	stub.AwaitExit()
}
