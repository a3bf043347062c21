//go:build unix

package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// A batchDir is a directory with a task file, in which batches are run.
type batchDir struct {
	t    *testing.T
	path string
}

func newBatchDir(t *testing.T, tasks int) batchDir {
	d := batchDir{t, t.TempDir()}
	var text []byte
	for i := range tasks {
		text = fmt.Appendf(text, "{\"id\":%d,\"prompt\":\"task %[1]d\"}\n", i)
	}
	d.write("tasks.jsonl", text)
	return d
}

func (d batchDir) write(name string, data []byte) {
	if err := os.WriteFile(filepath.Join(d.path, name), data, 0o600); err != nil {
		d.t.Fatal(err)
	}
}

func (d batchDir) results() []byte {
	data, err := os.ReadFile(filepath.Join(d.path, "results.jsonl"))
	if err != nil {
		d.t.Fatal(err)
	}
	return data
}

// statuses returns each id's statuses, in order.
func (d batchDir) statuses() map[string]string {
	statuses := map[string]string{}
	for line := range bytes.Lines(d.results()) {
		var r struct{ ID, Status, Text string }
		if err := json.Unmarshal(line, &r); err != nil || r.Status == "ok" && r.Text != "task "+r.ID {
			d.t.Fatalf("%q: %v", line, err)
		}
		statuses[r.ID] = strings.TrimSpace(statuses[r.ID] + " " + r.Status)
	}
	return statuses
}

func (d batchDir) start(stub *stubtest.Stub, flags ...string) *exec.Cmd {
	agent := stub.Command()
	args := append([]string{"batch", "--out", "results.jsonl", "tasks.jsonl"}, flags...)
	for name, value := range agent.Env.Set {
		args = append(args, "--env", name+"="+value)
	}
	cmd := exec.CommandContext(d.t.Context(), "acpdrive", append(append(args, "--", agent.Path), agent.Args...)...)
	cmd.Dir, cmd.Stderr = d.path, new(bytes.Buffer)
	cmd.Env = append(os.Environ(), "ACPDRIVE_STATE_DIR="+filepath.Join(d.path, "state"))
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	return cmd
}

// wait also waits for the keepers, if they hold the command's stderr.
func (d batchDir) wait(cmd *exec.Cmd, code int) {
	d.t.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
		d.t.Fatalf("got %v, want %d; stderr:\n%s", err, code, cmd.Stderr)
	}
}

func (d batchDir) signal(cmd *exec.Cmd, signal os.Signal) {
	if err := cmd.Process.Signal(signal); err != nil {
		d.t.Fatal(err)
	}
}

func TestBatchLeavesOneOKForEachTaskAfterAnyKills(t *testing.T) {
	const tasks, kills = 60, 8
	d, random := newBatchDir(t, tasks), rand.New(rand.NewPCG(1, 2))
	var kept []byte
	for round := range kills {
		// The last task never ends, so that there is always a batch to kill.
		stub := stubtest.New(t, stubagent.Scenario{Prompts: []stubagent.Prompt{{Match: fmt.Sprint(tasks - 1), Steps: stubagent.Steps{stubagent.Hang{}}}}})
		cmd := d.start(stub, "--parallel=3", fmt.Sprint("--max-uses=", 1+round%2))
		// A result is written between a prompt and the close of its session.
		method := []string{acp.MethodInitialize, acp.MethodSessionPrompt, acp.MethodSessionClose}[round%3]
		for range 1 + random.IntN(3) {
			stub.Await(method)
		}
		d.signal(cmd, syscall.SIGKILL)
		d.wait(cmd, -1)
		stub.AwaitExit()

		now := d.results()
		if !bytes.HasPrefix(now, kept) {
			t.Fatalf("kill %d lost results:\n%s", round, cmp.Diff(string(kept), string(now)))
		}
		if method == acp.MethodSessionClose && len(now) == len(kept) {
			t.Fatalf("kill %d: a task had ended, and left no result", round)
		}
		kept = now[:bytes.LastIndexByte(now, '\n')+1]
		if torn := fmt.Sprintf(`{"id":"%d","status":"ok","text":"task`, tasks-1); random.IntN(2) == 0 {
			d.write("results.jsonl", append(bytes.Clone(kept), torn[:1+random.IntN(len(torn))]...))
		}
	}
	stub := stubtest.New(t, stubagent.Scenario{})
	d.wait(d.start(stub, "--max-uses=99"), 0)
	want := map[string]string{}
	for i := range tasks {
		want[fmt.Sprint(i)] = "ok"
	}
	if diff := cmp.Diff(want, d.statuses()); diff != "" || !bytes.HasPrefix(d.results(), kept) {
		t.Errorf("%s\n%s", diff, d.results())
	}
	if prompts, left := len(stub.Received(acp.MethodSessionPrompt)), tasks-bytes.Count(kept, []byte("\n")); prompts != left {
		t.Errorf("%d prompts for the %d tasks that were left", prompts, left)
	}
}

func TestBatchCancelsAtASignalAndKillsAtTheSecond(t *testing.T) {
	for signal, step := range map[syscall.Signal]stubagent.Step{syscall.SIGINT: stubagent.AwaitCancel{}, syscall.SIGTERM: stubagent.Hang{}} {
		d, stub := newBatchDir(t, 5), stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{step}})
		cmd := d.start(stub, "--parallel=2", "--grace=1h")
		stub.Await(acp.MethodSessionPrompt)
		stub.Await(acp.MethodSessionPrompt)

		second := d.start(stub)
		if d.wait(second, 2); !strings.Contains(fmt.Sprint(second.Stderr), "another batch") {
			t.Errorf("a second batch said: %s", second.Stderr)
		}

		d.signal(cmd, signal)
		if stub.Await(acp.MethodSessionCancel); step == (stubagent.Hang{}) {
			d.signal(cmd, signal)
		}
		d.wait(cmd, 128+int(signal))
		if diff := cmp.Diff(map[string]string{"0": "cancelled", "1": "cancelled"}, d.statuses()); diff != "" {
			t.Error(diff)
		}
		if !strings.Contains(fmt.Sprint(cmd.Stderr), "0 ok, 2 cancelled, 3 left undone") {
			t.Errorf("the summary is: %s", cmd.Stderr)
		}
	}
}
