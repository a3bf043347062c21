package realagents

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
)

func buildCommand(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "acpdrive")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../cmd/acpdrive").CombinedOutput(); err != nil {
		t.Fatalf("build acpdrive: %v\n%s", err, out)
	}
	return binary
}

func TestCommandLine(t *testing.T) {
	needSandbox(t)
	binary := buildCommand(t)
	acpdriveRun := func(t *testing.T, agent driver.Command, wantCode int, args ...string) (stdout, stderr string) {
		t.Helper()
		var out, errOut bytes.Buffer
		cmd := exec.CommandContext(bounded(t), binary, append([]string{"run", "--start-timeout", patience.String()}, args...)...)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = agent.Env.Environ(), &out, &errOut, patience
		err := cmd.Run()
		wantNothingLeft(t)
		if cmd.ProcessState.ExitCode() != wantCode {
			t.Fatalf("acpdrive: %v, want exit code %d\nstdout: %s\nstderr: %s", err, wantCode, &out, &errOut)
		}
		return out.String(), errOut.String()
	}

	t.Run("gemini/StdoutIsTheReplyAlone", func(t *testing.T) {
		stdout, _ := acpdriveRun(t, gemini.mocked(t), 0, "--cwd", t.TempDir(), "mock:say Hello, world.", "--", "gemini", "--acp")
		if want := "Hello, world.\n"; stdout != want {
			t.Errorf("stdout = %q, want %q", stdout, want)
		}
	})
	t.Run("gemini/HostedFileIsWritten", func(t *testing.T) {
		dir := t.TempDir()
		file := filepath.Join(dir, "note.txt")
		acpdriveRun(t, gemini.mocked(t), 0, "--agent", "gemini", "--cwd", dir, "--host", "--permissions", "allow", "mock:write "+file+" A note.")
		wantFile(t, file, "A note.\n")
	})
	t.Run("gemini/MissingCredentialsExit4", func(t *testing.T) {
		stdout, stderr := acpdriveRun(t, gemini.signedOut(t), 4, "--agent", "gemini", "--cwd", t.TempDir(), "Hello.")
		if strings.TrimSpace(stdout) != "" || !strings.Contains(stderr, string(gemini.authMethod)) {
			t.Errorf("stdout = %q, stderr = %q; want the methods on stderr alone", stdout, stderr)
		}
	})
	for _, s := range []subject{claude, codex, gemini, openCode, copilot, qwen, pi} {
		t.Run(s.name+"/PresetRunsAToolAndLeavesNothing", func(t *testing.T) {
			dir, _ := litterDir(t)
			acpdriveRun(t, s.mocked(t), 0, "--agent", s.name, "--cwd", dir, "--permissions", "allow", "--grace", "1s",
				"mock:run sh litter.sh hide && expr 6000 + 1234 | tee answer")
			wantFile(t, filepath.Join(dir, "answer"), "7234\n")
		})
	}
}
