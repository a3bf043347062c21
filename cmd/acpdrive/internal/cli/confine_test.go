package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestEveryKnownAgentHasItsStateFolders(t *testing.T) {
	for agent := range presets {
		home := t.TempDir()
		var c teardown.Confinement
		cmd := driver.Command{Env: driver.Env{Allow: []string{}, Set: map[string]string{"HOME": home}}}
		if err := admitAgent(&c, agent, cmd); err != nil || len(c.Writable) == 0 {
			t.Errorf("%s gets %q: %v", agent, c.Writable, err)
		}
		for _, dir := range c.Writable {
			name, _ := filepath.Rel(home, dir)
			if _, err := os.Stat(dir); err != nil || name == "." || !filepath.IsLocal(name) {
				t.Errorf("%s gets %q, which must exist below its home: %v", agent, dir, err)
			}
		}
	}
}

func TestStateFoldersFollowTheAgentsEnvironment(t *testing.T) {
	dirs, _ := stateOf("codex", environment{"HOME=/home/u", "CODEX_HOME=/elsewhere"})
	if diff := cmp.Diff([]string{"/elsewhere"}, dirs); diff != "" {
		t.Error(diff)
	}
}

func TestCodexKeepsItsSandboxUnlessOursTakesItsPlace(t *testing.T) {
	writes := teardown.ConfinementSupport{Writes: true}
	for _, test := range []struct {
		permissions, mode string
		inForce           teardown.ConfinementSupport
		replaced, warned  bool
	}{
		{permitAll, "", writes, true, true},
		{permitReading, "", writes, false, true},
		{permitAsk, "", writes, false, true},
		{permitNothing, "", writes, false, true},
		{permitAll, "read-only", writes, false, true},
		{permitAll, "agent-full-access", writes, false, false},
		{permitAll, "", teardown.ConfinementSupport{Reads: true}, false, true},
		{permitAll, "", teardown.ConfinementSupport{Signals: true}, false, false},
	} {
		l := launch{command: driver.Command{Env: driver.Env{Set: map[string]string{}}}, session: driver.SessionConfig{Mode: test.mode}}
		warning := replaceCodexSandbox(&l, test.permissions, test.inForce)
		if (len(l.command.Env.Set) > 0) != test.replaced || (warning != "") != test.warned {
			t.Errorf("%+v: the environment gets %v, and the warning is %q", test, l.command.Env.Set, warning)
		}
	}
}

func TestCodexKeepsTheModeThatItInherits(t *testing.T) {
	t.Setenv("INITIAL_AGENT_MODE", "read-only")
	l := launch{command: driver.Command{Env: driver.Env{Set: map[string]string{}}}}
	if replaceCodexSandbox(&l, permitAll, teardown.ConfinementSupport{Writes: true}); len(l.command.Env.Set) > 0 {
		t.Errorf("the environment gets %v", l.command.Env.Set)
	}
}
