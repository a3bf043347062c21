package realagents

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOrchestratorExample(t *testing.T) {
	needSandbox(t)
	binary := filepath.Join(t.TempDir(), "orchestrator")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../examples/orchestrator").CombinedOutput(); err != nil {
		t.Fatalf("build the example: %v\n%s", err, out)
	}
	agents := []string{claude.name, gemini.name, openCode.name}

	// orchestrate returns each agent's line of output, in the order of agents.
	// The signal, if there is one, comes once all three are in their turn.
	orchestrate := func(t *testing.T, dir, task string, signal os.Signal) []string {
		t.Helper()
		var stdout, events bytes.Buffer
		cmd := exec.CommandContext(bounded(t), binary, task)
		cmd.Dir, cmd.Env, cmd.Stdout = dir, gemini.mocked(t).Env.Environ(), &stdout
		stderr, err := cmd.StderrPipe()
		check(t, err)
		check(t, cmd.Start())
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			events.WriteString(lines.Text() + "\n")
			if signal != nil && strings.Count(events.String(), " turn_start\n") == len(agents) {
				check(t, cmd.Process.Signal(signal))
				signal = nil
			}
		}
		err = cmd.Wait()
		wantNothingLeft(t)
		results := slices.Sorted(strings.Lines(stdout.String()))
		if err != nil || len(results) != len(agents) {
			t.Fatalf("orchestrator: %v\nstdout: %s\nstderr: %s", err, &stdout, &events)
		}
		return results
	}

	t.Run("AllThreeReply", func(t *testing.T) {
		var want []string
		for _, name := range agents {
			want = append(want, name+`: end_turn "Hello.", error: <nil>`+"\n")
		}
		if diff := cmp.Diff(want, orchestrate(t, t.TempDir(), "mock:say Hello.", nil)); diff != "" {
			t.Errorf("output (-want +got):\n%s", diff)
		}
	})
	t.Run("OnlyTheFoldersOwnerWrites", func(t *testing.T) {
		dir := t.TempDir()
		file := filepath.Join(dir, gemini.name, "note.txt")
		results := orchestrate(t, dir, "mock:write "+file+" A note.", nil)
		wantFile(t, file, "A note.\n")
		if !strings.Contains(results[0], "refused") {
			t.Errorf("Claude was not refused Gemini's folder: %s", results[0])
		}
	})
	t.Run("CommandsAreRefused", func(t *testing.T) {
		dir := t.TempDir()
		file := filepath.Join(dir, "ran")
		for _, line := range orchestrate(t, dir, "mock:run touch "+file, nil) {
			if !strings.Contains(line, ": end_turn ") {
				t.Errorf("the turn did not reach its end: %s", line)
			}
		}
		wantNoFile(t, file)
	})
	t.Run("InterruptCancelsAll", func(t *testing.T) {
		for _, line := range orchestrate(t, t.TempDir(), "mock:hang "+halfReply, os.Interrupt) {
			if !strings.Contains(line, "interrupt") {
				t.Errorf("the turn did not end for the interrupt: %s", line)
			}
		}
	})
}
