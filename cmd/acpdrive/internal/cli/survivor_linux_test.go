package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

// A hosted command starts a process as another user, as sudo would, and the
// client may not signal it. It ends with the test's PID namespace.
func TestBatchFailsForWhatAReusedAgentsTerminalLeft(t *testing.T) {
	t.Parallel()
	if !nstest.Isolate(t) {
		return
	}
	const asNobody = "setpriv --reuid=65534"
	if out, err := exec.Command("sh", "-c", asNobody+" true").CombinedOutput(); err != nil {
		t.Skipf("it takes root and setpriv to act as another user: %v: %s", err, out)
	}
	dir := t.TempDir()
	tasks := filepath.Join(dir, "tasks.jsonl")
	if err := os.WriteFile(tasks, []byte(`{"prompt":"leave"}`+"\n"+`{"prompt":"go"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	stub := stubtest.New(t, stubagent.Scenario{Prompts: []stubagent.Prompt{{Match: "leave", Steps: stubagent.Steps{
		stubagent.Terminal{Command: "(" + asNobody + " sh -c 'echo; exec sleep 600' &) | head -n 1"},
	}}}})
	c := newClient(t, dir, slices.Concat([]string{
		"batch", "--host", "--permissions", "allow", "--parallel", "1", "--max-uses", "3", "--grace", "100ms",
		"--out", filepath.Join(dir, "out.jsonl"), tasks,
	}, stubArgs(stub))...)
	wrapper := exec.Command("setpriv", "--bounding-set=-kill", "--inh-caps=-kill")
	c.Path, c.Args = wrapper.Path, append(wrapper.Args, c.Args...)
	c.wantExit(1)
	if got := c.stderr.String(); !strings.Contains(got, teardown.ErrStillRunning.Error()) || !strings.Contains(got, "terminal term-") {
		t.Errorf("stderr does not name the terminal:\n%s", got)
	}
}
