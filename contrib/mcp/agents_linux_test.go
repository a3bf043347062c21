package acpmcp_test

import (
	"context"
	"errors"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	acpmcp "github.com/acpdrive/acpdrive/contrib/mcp"
	"github.com/acpdrive/acpdrive/driver"
)

var inSandbox = flag.Bool("in-sandbox", false, "set by TestRealAgentsCallATool when it runs itself in the sandbox")

func TestRealAgentsCallATool(t *testing.T) {
	if !*inSandbox {
		rerunInSandbox(t)
		return
	}
	interfaces, err := net.Interfaces()
	check(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("this is not the sandbox: %s is up", i.Name)
		}
	}
	t.Setenv("GEMINI_CLI_TRUST_WORKSPACE", "true") // or Gemini connects to no server
	t.Setenv("QWEN_CODE_LEGACY_MCP_BLOCKING", "1") // or Qwen takes a prompt before it has connected
	// Each agent shows the tool to its model under another name.
	for _, tc := range []struct{ command, tool string }{
		{"claude-agent-acp", "mcp__host__add_terms"},
		{"codex-acp", "mcp__host.add_terms"},
		{"copilot --acp", "host-add_terms"},
		{"gemini --acp", "mcp_host_add_terms"},
		{"opencode acp", "host_add_terms"},
		{"qwen --acp", "mcp__host__add_terms"},
		{"pi-acp", ""},
	} {
		argv := strings.Fields(tc.command)
		t.Run(argv[0], func(t *testing.T) {
			const limit = 2 * time.Minute
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			dir := t.TempDir()
			agent, err := driver.Start(ctx, driver.Command{Path: argv[0], Args: argv[1:]}, &driver.Options{StartTimeout: limit})
			check(t, err)
			defer func() { check(t, agent.Close()) }()
			session, err := acpmcp.Open(ctx, agent.NewSession, driver.SessionConfig{Dir: dir, Permission: driver.AllowAll()}, add)
			if tc.tool == "" {
				if !errors.Is(err, driver.ErrUnsupported) {
					t.Errorf("Open = %v, want ErrUnsupported", err)
				}
				return
			}
			check(t, err)
			got, err := session.Run(ctx, driver.Text("mock:call "+tc.tool+` {"a":6000,"b":1234}`))
			check(t, err)
			if !got.Completed() || !strings.Contains(got.Text, "7234") {
				t.Errorf("the turn ended %q with %q, want the tool's result\n%s", got.StopReason, got.Text, agent.Stderr())
			}
		})
	}
}

// rerunInSandbox runs the test again where the mock model is the only network.
func rerunInSandbox(t *testing.T) {
	skip := t.Skip
	if os.Getenv("CI") == "true" {
		skip = t.Fatal
	}
	if os.Getenv("ACPDRIVE_NODE_MODULES") == "" {
		skip("ACPDRIVE_NODE_MODULES is not set: see scripts/install-agents")
	}
	sandbox := filepath.Join(t.TempDir(), "insandbox")
	if out, err := exec.Command("go", "build", "-C", "../..", "-buildvcs=false", "-o", sandbox, "./integration/realagents/insandbox").CombinedOutput(); err != nil {
		t.Fatalf("build the sandbox: %v\n%s", err, out)
	}
	self, err := os.Executable()
	check(t, err)
	run := "^" + t.Name() + "$"
	if _, agents, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		run += "/" + agents
	}
	out, err := exec.CommandContext(t.Context(), sandbox, self, "-in-sandbox", "-test.v", "-test.run", run).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 125 {
		skip(string(out))
	}
	t.Logf("in the sandbox:\n%s", out)
	check(t, err)
}
