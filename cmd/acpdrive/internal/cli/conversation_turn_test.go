//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	stub "github.com/acpdrive/acpdrive/stubagent"
)

func TestTypingSteersATurnAndGivesWayToAQuestion(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, stub.Scenario{Steering: true, Turn: stub.Steps{
		stub.Say("working\n"), stub.Pause("typing"), asking("it"), stub.AwaitSteer{}, stub.Say("<${answer.text}>\n"), stub.Pause("draft"),
	}})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("go\r")
	s.see(`working\n.*type to steer\)\z`)
	s.press("y")
	s.see(`working\n> y\z`)
	agent.Release("typing")
	s.see(`working\n\? it (?s:.*)` + atQuestion)
	s.press("n\r")
	s.see(`it: no\n(?s:.*)> y\z`)
	s.press("ou go left\r")
	s.see(`> you go left\n<you go left>\n`)
	s.press("next")
	s.see(`> next\z`)
	agent.Release("draft")
	s.see(`<you go left>\n\n> next\z`)
	s.press(ctrlC)
	s.see(atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
	if n := len(agent.Received("session/prompt")); n != 1 {
		t.Errorf("the agent was sent %d prompts, want 1", n)
	}
}

func TestASteerThatComesTooLateIsTheNextPrompt(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, stub.Scenario{
		Steering: true,
		On:       map[string]stub.Steps{"_session/steering": {stub.Reply(`{"outcome": "promptRequired"}`)}},
		Prompts:  []stub.Prompt{{Match: "first", Steps: stub.Steps{stub.Say("working\n"), stub.Pause("end")}}},
		Turn:     stub.Steps{stub.Say("<${prompt}>")},
	})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("first\r")
	s.see(`working\n`)
	s.press("second\r")
	s.see(`Too late`)
	agent.Release("end")
	s.see(`<second>\n` + atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
}

func TestAReopenedConversationShowsItsLastExchangeAndEndsWithItsID(t *testing.T) {
	t.Parallel()
	state, scenario := t.TempDir(), filepath.Join(t.TempDir(), "stored.yaml")
	if err := os.WriteFile(scenario, []byte("version: 1\nstore: "+t.TempDir()+"\nturn: [{say: '<${prompt}|${mode}>'}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	talk := func(state string, flags ...string) *screen {
		return onScreen(newClient(t, state, append([]string{"run", "--agent", "stub", "--scenario", scenario}, flags...)...), nil)
	}
	s := talk(state)
	for _, step := range [][2]string{{"", ""}, {"one\r", `<one.*\n`}, {"two\r", `<two.*\n`}, {"/mode ask\r", `now ask\n`}} {
		s.press(step[0])
		s.see(step[1] + atPrompt)
	}
	s.press(ctrlD)
	s.wantExit(0)
	s.see(`--resume session-1, or --continue\z`)

	// With no note of the session, the agent's replay has to tell.
	for _, s := range []*screen{talk(state, "--continue"), talk(t.TempDir(), "--resume", "session-1")} {
		s.see(`\n> two\n<two\|code>\n` + atPrompt)
		s.lacks("one")
		s.press(ctrlD)
		s.wantExit(0)
		s.see(`--resume session-1.*\z`)
	}
}

func TestARefusalThatEndsTheTurnIsNoErrorButAFailureShowsStderr(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, stub.Scenario{
		Prompts: []stub.Prompt{{Match: "fail", Steps: stub.Steps{stub.Stderr("HTTP 429\n"), stub.Fail{Message: "busy"}}}},
		Turn: stub.Steps{stub.Tool{Title: "Tidy up", Kind: acp.ToolExecute, Input: `{"command": "make clean"}`, Steps: stub.Steps{
			stub.Ask{Rejected: stub.Steps{stub.End(acp.StopCancelled)}},
		}}},
	})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("go\r")
	s.see(atQuestion)
	s.press("3\r")
	s.see(`refused: Tidy up\n +\$ make clean\n(?s:.*)stopped at the refusal(?s:.*)` + atPrompt)
	s.lacks("error")
	s.press("fail\r")
	s.see(`error: .*busy.*\n.*stderr ends:\n +HTTP 429\n` + atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
}
