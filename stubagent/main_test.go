package stubagent_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/stubagent"
)

const asStub = "be-the-stub"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asStub {
		os.Exit(stubagent.Main(os.Args[2:]))
	}
	goleak.VerifyTestMain(m)
}

func command(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, append([]string{asStub}, args...)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestCommandLineGetsAStatusAndOneClearMessage(t *testing.T) {
	for _, test := range []struct {
		args   string
		status int
		output string
	}{
		{"", 0, ""},
		{"--help", 0, "Usage: stubagent"},
		{"--list", 0, "exit-after-turn  Echoes"},
		{"--scenario exit-at-start", 3, "bad config\n"},
		{"--scenario nonesuch", 2, `"nonesuch" is neither built in`},
		{"--scenario main.go", 2, "scenario main.go: "},
		{"--scenario=", 2, "--scenario is empty"},
		{"--nonesuch", 2, "not defined: -nonesuch"},
		{"echo", 2, `unexpected argument "echo"`},
		{"--replay no\x1b[2Jne", 1, `no\x1b[2Jne`},
		{"--real-time", 2, "needs --replay"},
		{"--scenario echo --replay x", 2, "not both"},
		{"--replay main.go", 1, "main.go: line 1: not a transcript"},
	} {
		cmd := command(t, strings.Fields(test.args)...)
		output, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != test.status || !strings.Contains(string(output), test.output) ||
			got != 0 && strings.Count(string(output), "\n") != 1 {
			t.Errorf("%s: status %d and %q, want %d and %q", test.args, got, output, test.status, test.output)
		}
	}
}
