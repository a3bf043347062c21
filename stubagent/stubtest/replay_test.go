package stubtest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func config(dir, key string) driver.SessionConfig {
	return driver.SessionConfig{Dir: dir, Permission: driver.AllowAll(), Model: "stub-large", MCPServers: []acp.MCPServer{
		&acp.MCPServerHTTP{Name: "db", URL: "https://mcp.test/?token=" + key, Headers: []acp.HTTPHeader{{Name: "Authorization", Value: "Bearer " + key}}},
	}}
}

// record returns the transcript of one turn, and its result.
func record(t *testing.T, scenario stubagent.Scenario, play func(*driver.Agent) driver.Result) (string, driver.Result) {
	path := filepath.Join(t.TempDir(), "turn.jsonl")
	agent := stubtest.New(t, scenario).Start(&driver.Options{Record: path, Client: acp.Implementation{Name: "older", Version: "0"}})
	result := play(agent)
	equal(t, nil, agent.Close())
	return path, result
}

var work = stubagent.Scenario{Turn: stubagent.Steps{
	stubagent.Stderr("${env.STUB_API_KEY}"),
	stubagent.Think("the key is ${env.STUB_API_KEY}"),
	stubagent.Tool{Kind: acp.ToolEdit, Output: "done", Steps: stubagent.Steps{stubagent.Ask{}}},
	stubagent.Say("${model} in ${cwd}"),
}}

func TestRecordedTurnReplaysInAnotherWorkspace(t *testing.T) {
	t.Setenv("STUB_API_KEY", "made-up-key-1")
	path, want := record(t, work, func(agent *driver.Agent) driver.Result {
		return finish(t, start(t, agent, config(t.TempDir(), "made-up-key-2"), "go"))
	})
	if data, err := os.ReadFile(path); err != nil || strings.Contains(string(data), "made-up-key") || !strings.Contains(string(data), "the key is [redacted]") {
		t.Errorf("%v in\n%s", err, data)
	}
	bothWays(t, func(t *testing.T, begin func(*stubtest.Stub, *driver.Options) *driver.Agent) {
		agent := begin(stubtest.New(t, stubagent.Scenario{Replay: path}), nil)
		turn := start(t, agent, config(t.TempDir(), "another-key"), "go")
		want.Text = "stub-large in " + turn.Session().Dir()
		want.Messages = []string{want.Text}
		equal(t, want, finish(t, turn))
	})
}

func TestRecordedCancelReplays(t *testing.T) {
	play := func(agent *driver.Agent) driver.Result {
		turn := start(t, agent, driver.SessionConfig{}, "go")
		for range turn.Updates() {
			turn.Cancel()
		}
		result, _ := turn.Wait()
		return result
	}
	path, want := record(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Say("a"), stubagent.AwaitCancel{}, stubagent.Say("b")}}, play)
	equal(t, driver.Result{StopReason: acp.StopCancelled, Text: "ab", Messages: []string{"ab"}, Cancelled: true}, want)
	agent := stubtest.New(t, stubagent.Scenario{Replay: path}).Connect(nil)
	equal(t, want, play(agent))
}

func TestDepartureFromAReplayFailsTheTestWithADiff(t *testing.T) {
	path, _ := record(t, work, func(agent *driver.Agent) driver.Result {
		return finish(t, start(t, agent, driver.SessionConfig{Permission: driver.AllowAll()}, "go"))
	})
	bothWays(t, func(t *testing.T, begin func(*stubtest.Stub, *driver.Options) *driver.Agent) {
		mustFail(t, "result.outcome.optionId\n  - \"allow_once\"\n  + \"reject_once\"", func(t testing.TB) {
			agent := begin(stubtest.New(t, stubagent.Scenario{Replay: path}), nil)
			if _, err := start(t, agent, driver.SessionConfig{}, "go").Wait(); err == nil {
				t.Error("the turn ended well")
			}
		})
	})
}
