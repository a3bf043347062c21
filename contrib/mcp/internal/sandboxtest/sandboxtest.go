// Package sandboxtest runs a test of real agents where the mock model is the only
// network.
package sandboxtest

import (
	"errors"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var inside = flag.Bool("in-sandbox", false, "set by a test when it runs itself in the sandbox")

// Enter reports whether the test is in the sandbox. If not, it has run the test
// again in there, and the caller must return.
func Enter(t *testing.T) bool {
	if !*inside {
		rerun(t)
		return false
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("this is not the sandbox: %s is up", i.Name)
		}
	}
	t.Setenv("GEMINI_CLI_TRUST_WORKSPACE", "true") // or Gemini connects to no server
	t.Setenv("QWEN_CODE_LEGACY_MCP_BLOCKING", "1") // or Qwen takes a prompt before it has connected
	return true
}

// Lacks skips a test for want of something, or fails it in CI.
func Lacks(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func rerun(t *testing.T) {
	if os.Getenv("ACPDRIVE_NODE_MODULES") == "" {
		Lacks(t, "ACPDRIVE_NODE_MODULES is not set: see scripts/install-agents")
	}
	sandbox := filepath.Join(t.TempDir(), "insandbox")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", sandbox, "github.com/acpdrive/acpdrive/integration/realagents/insandbox").CombinedOutput(); err != nil {
		t.Fatalf("build the sandbox: %v\n%s", err, out)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	run := "^" + t.Name() + "$"
	if _, agents, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		run += "/" + agents
	}
	out, err := exec.CommandContext(t.Context(), sandbox, self, "-in-sandbox", "-test.v", "-test.run", run).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 125 {
		Lacks(t, string(out))
	}
	if t.Logf("in the sandbox:\n%s", out); err != nil {
		t.Fatal(err)
	}
}
