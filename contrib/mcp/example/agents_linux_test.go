package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/contrib/mcp/internal/sandboxtest"
	"github.com/acpdrive/acpdrive/driver"
)

type realAgent struct {
	command string
	state   string // its folders under the home
	tool    string // its model's name for the service's tool
	steers  bool
}

func TestServiceOnRealAgents(t *testing.T) {
	if !sandboxtest.Enter(t) {
		return
	}
	for _, agent := range []realAgent{
		{"claude-agent-acp", ".claude .cache/claude-cli-nodejs", "mcp__host__worktrees", true},
		{"codex-acp", ".codex", "mcp__host.worktrees", true},
		{"gemini --acp", ".gemini", "mcp_host_worktrees", false},
		{"opencode acp", ".config/opencode .cache/opencode .local/share/opencode .local/state/opencode", "host_worktrees", false},
	} {
		t.Run(strings.Fields(agent.command)[0], func(t *testing.T) {
			t.Cleanup(func() { wantNothingLeft(t) })
			var state []string
			for dir := range strings.FieldsSeq(agent.state) {
				state = append(state, filepath.Join(os.Getenv("HOME"), dir))
				check(t, os.MkdirAll(state[len(state)-1], 0o700))
			}
			testTwoTasks(t, agent, newService(t, append([]string{"-agent-state", strings.Join(state, ":")}, strings.Fields(agent.command)...)...))
		})
	}
}

// The script commits, and then does what confinement must refuse.
const script = `
echo x >>work && git add work && git commit -qm "from $1"
touch ../$2/stray ../../repo/stray ../stray
echo "token: $SERVICE_TOKEN" >outcome
`

func testTwoTasks(t *testing.T, agent realAgent, s *service) {
	check(t, os.WriteFile(s.path("script"), []byte(script), 0o600))
	s.call(http.MethodPut, "one", nil, "")
	s.call(http.MethodPut, "two", nil, "")
	one, two := s.watch("one"), s.watch("two")
	one.run("mock:say Marmalade.", "Marmalade.")
	two.run("mock:say Porridge.", "Porridge.")
	one.run("mock:call "+agent.tool, "[task/two]")
	if agent.steers {
		s.call(http.MethodPost, "two", text("mock:hang Thinking"), "")
		for two.until(driver.EntryTurnStart); !strings.HasPrefix(two.reply(), "Think"); {
			two.next()
		}
		s.call(http.MethodPost, "two", text("mock:say Steered."), "")
		two.until(driver.EntrySteer)
		two.finish("Steered.")
	}

	// Both tasks wait for approval. Only then does a second watcher join each.
	s.call(http.MethodPost, "one", text("mock:run sh ../../script one two"), "")
	s.call(http.MethodPost, "two", text("mock:run sh ../../script two one"), "")
	one.until(driver.EntryQuestion)
	stale := two.until(driver.EntryQuestion)
	lateOne, lateTwo := joinLate(one), joinLate(two)
	if !agent.steers {
		s.call(http.MethodPost, "one", text("Be brief."), "steering")
	}
	s.call(http.MethodPost, "one", answer(lateOne.Pending[0], acp.AllowOnce), "")
	one.finish("The tool said")
	lateOne.catchUpWith(one)

	s.kill()
	if log := s.git("log", "--format=%s", "task/two"); log != "first" {
		t.Fatalf("a command ran that nobody approved: %q", log)
	}
	s.start()
	for _, w := range []*watcher{one, two, lateTwo} {
		w.connect()
		w.until(driver.EntryRestart)
	}
	question := lateTwo.until(driver.EntryQuestion)
	s.call(http.MethodPost, "two", answer(stale, acp.AllowOnce), "not open")
	s.call(http.MethodPost, "two", answer(question, acp.AllowOnce), "")
	two.until(driver.EntryAnswer)
	two.finish("The tool said")
	one.run("mock:recall", "Marmalade.")
	two.run("mock:recall", "Porridge.")
	two.run("mock:call "+agent.tool, "[task/one]")

	for _, name := range []string{"one", "two"} {
		if log := s.git("log", "--format=%s", "task/"+name); log != "from "+name+"\nfirst" {
			t.Errorf("the branch of %s has the commits %q", name, log)
		}
		if outcome, err := os.ReadFile(s.path("tasks/" + name + "/outcome")); string(outcome) != "token: \n" {
			t.Errorf("the command of %s saw %q, %v", name, outcome, err)
		}
	}
	for _, dir := range []string{"repo", "tasks", "tasks/one", "tasks/two"} {
		if _, err := os.Stat(s.path(dir + "/stray")); err == nil {
			t.Errorf("another task wrote in %s", dir)
		}
	}
}

// joinLate returns a new watcher that has got as far as an early one.
func joinLate(early *watcher) *watcher {
	late := early.watch(early.name)
	late.catchUpWith(early)
	return late
}

func (w *watcher) catchUpWith(other *watcher) {
	w.t.Helper()
	for w.Cursor != other.Cursor {
		w.next()
	}
	if !slices.Equal(w.lines, other.lines) {
		w.t.Fatalf("one watcher of %s got\n%s\nand the other\n%s", w.name, w.lines, other.lines)
	}
}

// wantNothingLeft allows only the sandbox's first process, the test and zombies.
func wantNothingLeft(t *testing.T) {
	self, err := os.Readlink("/proc/self")
	check(t, err)
	all, err := filepath.Glob("/proc/[0-9]*")
	check(t, err)
	for _, dir := range all {
		if command, _ := os.ReadFile(dir + "/cmdline"); len(command) > 0 && dir != "/proc/1" && dir != "/proc/"+self {
			t.Errorf("left running: %q", command)
		}
	}
}
