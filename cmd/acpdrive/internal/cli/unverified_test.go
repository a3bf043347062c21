//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestUnverifiedTeardownWarnsAndKeepsTheExitCode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tasks := filepath.Join(dir, "tasks.jsonl")
	if err := os.WriteFile(tasks, []byte(`{"id":"a","prompt":"go"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	refuses := stubagent.Scenario{Turn: stubagent.Steps{stubagent.End("refusal")}}
	for _, test := range []struct {
		args     []string
		scenario stubagent.Scenario
		code     int
	}{
		{args: []string{"run", "go"}},
		{args: []string{"info"}},
		{args: []string{"batch", "--out", filepath.Join(dir, "out.jsonl"), tasks}},
		{[]string{"run", "go"}, refuses, 3},
	} {
		// When the stub exits, the shell around it kills its own keeper.
		agent := stubArgs(stubtest.New(t, test.scenario))
		agent = slices.Insert(agent, slices.Index(agent, "--")+1, "sh", "-c", `"$@"; kill -KILL $PPID`, "sh")
		c := newClient(t, dir, slices.Concat(test.args, []string{"--grace", "1h"}, agent)...)
		c.wantExit(test.code)
		if want := "warning: " + teardown.ErrUnverified.Error(); strings.Count(c.stderr.String(), want) != 1 || !strings.Contains(c.stderr.String(), "the keeper died") {
			t.Errorf("%v: stderr lacks one %q:\n%s", test.args, want, &c.stderr)
		}
	}
}

func TestReapWaitsForTheAgentOfAKilledClient(t *testing.T) {
	t.Parallel()
	c, stub := runOn(t, unending(), "--label", "night\x1bly", "--grace", "300ms", "go")
	c.Stdout, c.Stderr = nil, nil
	c.start()
	stub.AwaitMark("ready")
	for label, want := range map[string]string{"night\x1bly": `label "night\x1bly"`, "other": "no receipts"} {
		ps := newClient(t, c.stateDir, "ps", "--label", label)
		if ps.wantExit(0); !strings.Contains(ps.stdout.String()+ps.stderr.String(), want) {
			t.Errorf("ps --label %q:\n%s%s", label, &ps.stdout, &ps.stderr)
		}
	}
	c.signal(syscall.SIGKILL)
	c.wantExit(-1)
	newClient(t, c.stateDir, "reap", "--wait").wantExit(0)
	if left, _ := filepath.Glob(filepath.Join(c.stateDir, "receipts", "*")); len(left) > 0 {
		t.Errorf("reap returned before the keeper removed %v", left)
	}
}
