package realagents

import (
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// subject is an agent under test, with what sets it apart from the others.
// docs/agents.md tells users the same.
type subject struct {
	name    string
	command []string
	// protocol is the version that it is spoken to in. Zero means 1.
	protocol int

	// model is a choice other than the default, and modelSent what the
	// model's API is then asked for. Empty means that it offers no choice.
	model, modelSent string
	afterRefusal     acp.StopReason
	// modelErrorIsText says that a failure of the model ends the turn as if
	// all were well.
	modelErrorIsText bool
	// modelErrorIsLost says that it ends the turn with nothing at all.
	modelErrorIsLost bool
	neverAsks        bool
	noUsage          bool
	writesThroughUs  bool
	reopens          driver.Origin
	// authMethod is one that it names when it lacks credentials. Empty means
	// that it never asks for any.
	authMethod acp.AuthMethodID
}

var (
	claude = subject{
		name: "claude", command: []string{"claude-agent-acp"},
		model: "sonnet", modelSent: "claude-sonnet-5-5",
		afterRefusal: acp.StopEndTurn, reopens: driver.OriginResumed, authMethod: "claude-login",
	}
	codex = subject{
		name: "codex", command: []string{"codex-acp"},
		model: "gpt-6-astra", modelSent: "gpt-6-astra", modelErrorIsText: true,
		afterRefusal: acp.StopCancelled, reopens: driver.OriginResumed, authMethod: "api-key",
	}
	gemini = subject{
		name: "gemini", command: []string{"gemini", "--acp"},
		model: "gemini-2.5-pro", modelSent: "gemini-2.5-pro", writesThroughUs: true,
		afterRefusal: acp.StopEndTurn, reopens: driver.OriginLoaded, authMethod: "gemini-api-key",
	}
	openCode = subject{
		name: "opencode", command: []string{"opencode", "acp"},
		model: "mock/second", modelSent: "second", writesThroughUs: true,
		afterRefusal: acp.StopEndTurn, reopens: driver.OriginResumed,
	}
	copilot = subject{
		name: "copilot", command: []string{"copilot", "--acp"},
		modelErrorIsText: true,
		afterRefusal:     acp.StopEndTurn, reopens: driver.OriginLoaded, authMethod: "copilot-login",
	}
	qwen = subject{
		name: "qwen", command: []string{"qwen", "--acp"},
		model: "second(openai)", modelSent: "second", noUsage: true, writesThroughUs: true,
		afterRefusal: acp.StopEndTurn, reopens: driver.OriginResumed, authMethod: "openai",
	}
	pi = subject{
		name: "pi", command: []string{"pi-acp"},
		model: "mock/second", modelSent: "second", modelErrorIsLost: true, neverAsks: true, noUsage: true,
		afterRefusal: acp.StopEndTurn, reopens: driver.OriginLoaded, authMethod: "pi_terminal_login",
	}
	sdk = subject{
		name: "sdk", command: []string{"node", "testdata/sdk-agent.mjs"},
		model: "second", modelSent: "second", writesThroughUs: true,
		afterRefusal: acp.StopEndTurn, reopens: driver.OriginLoaded, authMethod: "guest",
	}

	subjects = []subject{claude, codex, gemini, openCode, copilot, qwen, pi, sdk}
)

// inV2 returns an agent that has ACP v2, to be spoken to in that.
func (s subject) inV2() subject {
	s.protocol, s.modelErrorIsText = 2, false
	return s
}

// start starts the agent, and checks that it speaks the subject's version.
func (s subject) start(t *testing.T, cmd driver.Command, opts driver.Options) *driver.Agent {
	t.Helper()
	opts.Protocol = s.protocol
	agent := start(t, cmd, opts)
	if got, want := agent.ProtocolVersion(), max(s.protocol, 1); got != want {
		t.Fatalf("ProtocolVersion = %d, want %d", got, want)
	}
	return agent
}

// forEachVersion is forEachAgent, and then again in v2 for those that have it.
func forEachVersion(t *testing.T, test func(*testing.T, subject)) {
	t.Helper()
	forEachAgent(t, test)
	for _, s := range []subject{claude, codex} {
		t.Run(s.name+"-v2", func(t *testing.T) { test(t, s.inV2()) })
	}
}

// forEachAgent runs test for one agent after the other: they are heavy, and
// the check for leftovers takes every process in the sandbox for the test's.
func forEachAgent(t *testing.T, test func(*testing.T, subject)) {
	t.Helper()
	needSandbox(t)
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}
