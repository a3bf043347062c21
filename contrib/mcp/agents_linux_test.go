package acpmcp_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	acpmcp "github.com/acpdrive/acpdrive/contrib/mcp"
	"github.com/acpdrive/acpdrive/contrib/mcp/internal/sandboxtest"
	"github.com/acpdrive/acpdrive/driver"
)

func TestRealAgentsCallATool(t *testing.T) {
	if !sandboxtest.Enter(t) {
		return
	}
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
			if argv[0] == "opencode" { // where a second session would take the first one's calls
				if _, err := acpmcp.Open(ctx, session.Fork, driver.SessionConfig{}, add); !errors.Is(err, driver.ErrUnsupported) {
					t.Errorf("Open of a fork = %v, want ErrUnsupported", err)
				}
			}
		})
	}
}
