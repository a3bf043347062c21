//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	stub "github.com/acpdrive/acpdrive/stubagent"
)

func TestSlashCommandsAreListedCompletedAndCarriedOut(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, stub.Scenario{
		On: map[string]stub.Steps{"session/new": {stub.Notify{Method: "session/update", Params: `{"sessionId": "session-1", "update": {
			"sessionUpdate": "available_commands_update", "availableCommands": [
				{"name": "review", "description": "Review the \u001b[2Jchanges", "input": {"hint": "what"}},
				{"name": "rewind", "description": "Go back"}, {"name": "model", "description": "Its own"}]}}`}}},
		Turn: stub.Steps{stub.Say("<${prompt}|${mode}|${model}|${request.params.prompt.1.resource.text}>")},
	})
	c.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(c.Dir, "my notes.txt"), []byte("remember"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := onScreen(c, nil)
	s.see(atPrompt)
	for _, step := range [][2]string{
		{"/help\r", `/attach FILE +Send(?s:.*)/review what +Review(?s:.*)//model +Its own\n(?s:.*)` + atPrompt},
		{"/r\t", `> /re\n  /review what .*\n  /rewind +Go back\z`},
		{"v\tall\r", `> /review all\n</review all\|code\|stub-small\|>\n` + atPrompt},
		{"/mode\r", `code \(current\).*\n  ask.*\n` + atPrompt},
		{"/mode a\t\r", `mode is now ask\n` + atPrompt},
		{"/model huge\r", `error: (?s:.*)huge(?s:.*)` + atPrompt},
		{"/option model=stub-l\t\r", `model is now stub-large\n` + atPrompt},
		{"/attach absent\r", `error: attach(?s:.*)` + atPrompt},
		{"/attach my\t\r", `attached: my notes.txt.*\n` + atPrompt},
		{"/etc is a path\r", `</etc is a path\|ask\|stub-large\|remember>\n` + atPrompt},
		{"//model x\r", `</model x\|ask\|stub-large\|>\n` + atPrompt},
	} {
		s.press(step[0])
		s.see(step[1])
	}
	s.press(ctrlD)
	s.wantExit(0)
	if n := len(agent.Received("session/prompt")); n != 3 {
		t.Errorf("the agent was sent %d prompts, want 3", n)
	}
}

func TestNarrowingTheTerminalLeavesNoStaleRow(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, stub.Scenario{})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("kept\r")
	s.see(`\nkept\n` + atPrompt)
	s.press(strings.Repeat("a", 50) + "\x1b\r" + strings.Repeat("b", 30))
	s.see(`b{30}\z`)
	s.narrow(23)
	s.see(`\nkept\n\n> a{20}\n  a{20}\n  a{10}\n  b{20}\n  b{10}\z`)
	s.press(ctrlC)
	s.see(`\nkept\n` + atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
}
