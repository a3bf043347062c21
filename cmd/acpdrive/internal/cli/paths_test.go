//go:build unix

package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestForbiddenFilesAreRefusedBeforeAnAgentStarts(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("no file is forbidden to root")
	}
	dir := t.TempDir()
	file, closed := filepath.Join(dir, "file"), filepath.Join(dir, "closed")
	if err := errors.Join(os.WriteFile(file, nil, 0), os.Mkdir(closed, 0o500)); err != nil {
		t.Fatal(err)
	}
	for _, flag := range []string{"--attach=" + file, "--record=" + file, "--record=" + filepath.Join(closed, "new")} {
		c := newClient(t, dir, "run", flag, "go", "--", "no-such-agent")
		if c.wantExit(2); !strings.Contains(c.stderr.String(), "permission denied") {
			t.Errorf("%s: %s", flag, &c.stderr)
		}
	}
}

func namedPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTranscriptGoesWholeIntoANamedPipe(t *testing.T) {
	t.Parallel()
	pipe := namedPipe(t)
	c := newClient(t, t.TempDir(), "run", "--agent", "stub", "--record", pipe, "go")
	c.start()
	if text, err := os.ReadFile(pipe); !strings.Contains(string(text), "end_turn") {
		t.Errorf("read %q, %v", text, err)
	}
	c.wantExit(0)
}

func TestSignalEndsTheWaitForATranscriptsReader(t *testing.T) {
	t.Parallel()
	c := newClient(t, t.TempDir(), "run", "--agent", "stub", "--record", namedPipe(t), "go")
	c.start()
	// Making this folder is the last thing that it does before it waits.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if entries, err := os.ReadDir(filepath.Join(c.stateDir, "receipts")); err == nil && len(entries) == 0 {
			break
		}
	}
	c.signal(syscall.SIGTERM)
	c.wantExit(143)
}

func TestScenarioInAPipeIsRefused(t *testing.T) {
	t.Parallel()
	newClient(t, t.TempDir(), "run", "--agent", "stub", "--scenario", namedPipe(t), "go").wantExit(2)
}

func TestPromptThatIsNotUTF8IsRefused(t *testing.T) {
	t.Parallel()
	newClient(t, t.TempDir(), "run", "--agent", "stub", "caf\xe9").wantExit(2)
}
