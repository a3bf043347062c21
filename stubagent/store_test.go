package stubagent_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/acpdrive/acpdrive/stubagent"
)

func storing(t *testing.T, store, more string) *client {
	c := serve(t, parse(t, "store: "+quote(store)+`
config_options: [{id: effort, values: [low, high]}]
prompts:
  - {match: die, steps: [{say: dying}, kill]}
  - {match: settings, steps: [{say: "${mode} ${model} ${session.options.effort}"}]}
`+more))
	c.call("initialize", hello, `"protocolVersion":1`)
	return c
}

func heard(text string) string { return `user_message_chunk & "text":` + quote(text) }

func TestStoredSessionOutlivesTheStub(t *testing.T) {
	store := filepath.Join(t.TempDir(), "new")
	c, early := storing(t, store, ""), storing(t, store, "")
	c.call("session/new", workspace, `"sessionId":"session-1"`)
	early.call("session/new", workspace, `"sessionId":"session-2"`)
	c.call("session/set_mode", `{"sessionId":"session-1","modeId":"ask"}`, "config_option_update", "result")
	c.call("session/set_config_option", `{"sessionId":"session-1","configId":"model","value":"stub-large"}`, "result")
	c.call("session/set_config_option", `{"sessionId":"session-1","configId":"effort","value":"high"}`, "result")
	c.prompt("die", said("dying"))
	contains(t, (<-c.exit).Error(), "137")

	early.call("session/load", reopen, heard("die"), said("dying"), `"currentModeId":"ask"`)
	early.prompt("settings", said("ask stub-large high"), endTurn)
	early.call("session/close", first, "result")

	c = storing(t, store, "forget_settings: true")
	c.call("session/list", "{}", "session-1 & session-2")
	c.call("session/resume", reopen, `"currentModeId":"code"`)
	c.prompt("settings", said("code stub-small low"), endTurn)
	c.call("session/delete", first, "result")
	early.call("session/resume", reopen, "-32002")
	storing(t, store, "").call("session/new", workspace, `"sessionId":"session-3"`)
}

func TestStoreOfVersion1OpensEvenAfterAKillInMidWrite(t *testing.T) {
	sample, err := os.ReadFile("testdata/store-v1/session-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	store := t.TempDir()
	if err := os.WriteFile(filepath.Join(store, "session-1.jsonl"), append(sample, `{"sessionUp`...), 0o600); err != nil {
		t.Fatal(err)
	}
	c := storing(t, store, "")
	c.call("session/load", reopen, heard("hello"), said("hello"), "result")
	c.prompt("settings", said("ask stub-large high"), endTurn)
	storing(t, store, "").call("session/load", reopen, heard("hello"), said("hello"), heard("settings"), said("ask stub-large high"), "result")
}

func TestUnreadableStoreEndsTheStubWithTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"notes\n": "not a stored session",
		`{"format":"acpdrive-stub-session","version":2}`:           "version 2; this release reads version 1",
		`{"format":"acpdrive-stub-session","version":1}` + "\n{\n": "line 2 is not JSON",
	} {
		store := t.TempDir()
		if err := os.WriteFile(filepath.Join(store, "a.jsonl"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		c := storing(t, store, "")
		c.request("session/list", "{}")
		contains(t, (<-c.exit).Error(), "a.jsonl & "+want)
	}
}

func TestForkHasThePastAndAFutureOfItsOwn(t *testing.T) {
	const fork = `{"sessionId":"session-2","cwd":"$DIR","mcpServers":[]}`
	bubble(t, "fork: true", func(t *testing.T, c *client) {
		c.call("initialize", hello, `"fork":{}`)
		c.call("session/fork", reopen, "-32002")
		c.call("session/new", workspace, "session-1")
		c.call("session/set_mode", `{"sessionId":"session-1","modeId":"ask"}`, "config_option_update", "result")
		c.prompt("a", said("a"), endTurn)
		c.call("session/fork", reopen, `"result" & "sessionId":"session-2" & "currentModeId":"ask"`)
		c.call("session/prompt", prompt("session-2", "b"), said("b"), endTurn)
		c.call("session/load", fork, heard("a"), said("a"), heard("b"), said("b"), "result")
		c.call("session/load", reopen, heard("a"), said("a"), "result")
	})
	bubble(t, "replay_on_fork: true", func(t *testing.T, c *client) {
		c.open()
		c.prompt("a", said("a"), endTurn)
		c.call("session/fork", reopen, "session-2 & "+heard("a"), "session-2 & "+said("a"), `"result" & session-2`)
	})
}

func TestForkAndSteeringAreOffByDefault(t *testing.T) {
	c := serve(t, stubagent.Scenario{})
	c.open()
	c.call("session/fork", reopen, "-32601")
	c.steer("a", "-32601")
}
