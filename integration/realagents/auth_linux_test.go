package realagents

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
)

func (s subject) signedOut(t *testing.T) driver.Command {
	t.Helper()
	cmd, err := s.at(t.TempDir(), sandbox.Quiet)
	check(t, err)
	return cmd
}

func TestMissingCredentialsAreATypedError(t *testing.T) {
	forEachVersion(t, func(t *testing.T, s subject) {
		agent := s.start(t, s.signedOut(t), driver.Options{Features: driver.Features{TerminalAuth: true}})
		session, err := agent.NewSession(bounded(t), driver.SessionConfig{Dir: t.TempDir()})
		if s.authMethod == "" {
			check(t, err)
			return
		}
		if s.name == claude.name { // It objects only to the prompt.
			check(t, err)
			_, err = session.Run(bounded(t), driver.Text("Hello."))
		}
		auth, ok := errors.AsType[*driver.AuthError](err)
		if !ok || !errors.Is(err, acp.ErrAuthRequired) {
			t.Fatalf("error = %v, want an AuthError", err)
		}
		i := slices.IndexFunc(auth.Methods, func(m driver.AuthMethod) bool { return m.ID == s.authMethod })
		if i < 0 {
			t.Fatalf("methods = %+v, want %q among them", auth.Methods, s.authMethod)
		}
		if m := auth.Methods[i]; (m.Command != nil) != (m.Type == "terminal") {
			t.Errorf("method = %+v, want a command if and only if it is for a terminal", m)
		}
	})
}

func TestCodexSignsInAndOutInV2(t *testing.T) {
	needSandbox(t)
	cmd := codex.signedOut(t)
	cmd.Env.Set["OPENAI_API_KEY"] = "made-up-key"
	record := filepath.Join(t.TempDir(), "transcript.jsonl")
	agent := codex.inV2().start(t, cmd, driver.Options{AuthMethod: codex.authMethod, Record: record})
	check(t, open(t, agent, driver.SessionConfig{}).Close(bounded(t)))
	conversation{record: record}.wantCalled(t, "auth/login", true)
	check(t, agent.Logout(bounded(t)))
}

func TestConfiguredMethodSignsIn(t *testing.T) {
	needSandbox(t)
	agent := start(t, sdk.signedOut(t), driver.Options{AuthMethod: sdk.authMethod})
	wantReply(t, open(t, agent, driver.SessionConfig{}), "mock:say Signed in.", "Signed in.")
}
