//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/term"

	"github.com/acpdrive/acpdrive/acp"
	stub "github.com/acpdrive/acpdrive/stubagent"
)

const (
	atPrompt   = `\n>\z`
	atQuestion = `then Enter:\z`
	ctrlC      = "\x03"
	ctrlD      = "\x04"
)

func turn(steps ...stub.Step) stub.Scenario { return stub.Scenario{Turn: steps} }

// asking says what the answer to its question was.
func asking(title string) stub.Ask {
	return stub.Ask{
		Title: title, Kind: acp.ToolExecute,
		Allowed: stub.Steps{stub.Say(title + ": yes\n")}, Rejected: stub.Steps{stub.Say(title + ": no\n")},
	}
}

func TestConversationKeepsItsSessionAndLeavesTheTerminalAsItWas(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, turn(stub.Say("<${prompt}>")))
	var before *term.State
	s := onScreen(c, func() { before, _ = term.GetState(int(c.Stdin.(*os.File).Fd())) })
	s.see(atPrompt)
	s.press("\r  \rhelo\x1b[Dl\r")
	s.see(`\n> hello\n<hello>\n` + atPrompt)
	s.press("\x1b[A again\r")
	s.see(`<hello again>\n` + atPrompt)
	s.press("\x1b[200~two\rlines\x1b[201~\r")
	s.see(`<two\nlines>\n` + atPrompt)
	s.press(strings.Repeat("long ", 20) + "draft")
	s.see(`draft\z`)
	s.press(ctrlC)
	s.see(`<two\nlines>\n` + atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
	if sessions, prompts := agent.Received("session/new"), agent.Received("session/prompt"); len(sessions) != 1 || len(prompts) != 3 {
		t.Errorf("%d sessions and %d prompts, want 1 and 3", len(sessions), len(prompts))
	}
	if after, err := term.GetState(int(s.pty.Fd())); err != nil || *after != *before {
		t.Errorf("the terminal's mode is %v, %v; it was %v", after, err, before)
	}
}

func TestTextToolsAndPlansAreShownAsTheyCome(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, turn(
		stub.Say("half"), stub.Pause("text"), stub.Say(" a line"),
		stub.Plan{{Content: "first"}, {Content: "second"}},
		stub.Tool{Title: strings.Repeat("wide ", 20) + "tool", Steps: stub.Steps{stub.Pause("tool")}},
		stub.Plan{{Content: "first", Status: acp.PlanCompleted}, {Content: "second"}},
	), "go")
	s := onScreen(c, nil)
	s.see(`\nhalf\z`)
	agent.Release("text")
	s.see(`half a line\nPlan: 0 of 2 done\n  \[ \] first\n  \[ \] second\n▸ wide .*…\n… working\z`)
	agent.Release("tool")
	s.wantExit(0)
	s.see(`second\n✓ wide .*\n.*tool\nPlan: 1 of 2 done\n  \[x\] first\z`)
}

func TestAnMCPSecretIsHiddenWhileItsToolRunsAndWhereItsOutputIsCut(t *testing.T) {
	t.Parallel()
	secret, config := strings.Repeat("hunter2", 700), t.TempDir()+"/mcp.json"
	if err := os.WriteFile(config, []byte(`{"mcpServers":{"m":{"url":"https://m.invalid","headers":{"X":"`+secret+`"}}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	c, agent := runOn(t, turn(
		stub.Tool{Title: "use " + secret, Steps: stub.Steps{stub.Pause("tool")}, Output: "bad " + secret, Status: acp.ToolFailed},
		stub.Ask{Title: "ask " + secret},
	), "--mcp-config", config, "--permissions", "deny", "go")
	s := onScreen(c, nil)
	s.see(`▸ use \[redacted\]\n`)
	agent.Release("tool")
	s.see(`\(failed\)\s+bad \[redacted\](\n|\z)`)
	s.see(`refused: ask \[redacted\]`)
	s.wantExit(0)
}

func TestCtrlCCancelsTheTurnAndThenLeaves(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, stub.Scenario{Prompts: []stub.Prompt{{Match: "wait", Steps: stub.Steps{stub.Say("waiting"), stub.AwaitCancel{}}}}})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("wait\r")
	s.see(`waiting`)
	s.press(ctrlC)
	agent.Await("session/cancel")
	s.see(`cancelled\n` + atPrompt)
	s.press("more\r")
	s.see(`\nmore\n` + atPrompt)
	s.press(ctrlC)
	s.wantExit(130)
}

func TestSecondCtrlCKillsAnAgentThatIgnoresTheFirst(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, unending(), "--grace", "1h")
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("go\r")
	agent.AwaitMark("ready")
	s.press(ctrlC)
	agent.Await("session/cancel")
	s.press(ctrlC)
	s.wantExit(130)
}

func TestQuitKeyKillsTheAgentAndLeavesTheTerminalAsItWas(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, unending(), "--grace", "1h")
	var before *term.State
	s := onScreen(c, func() { before, _ = term.GetState(int(c.Stdin.(*os.File).Fd())) })
	s.see(atPrompt)
	s.press("go\r")
	agent.AwaitMark("ready")
	s.press("\x1c")
	s.wantExit(131)
	if after, err := term.GetState(int(s.pty.Fd())); err != nil || *after != *before {
		t.Errorf("the terminal's mode is %v, %v; it was %v", after, err, before)
	}
}

func TestConversationOutlivesAFailedTurnButNotItsAgent(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, stub.Scenario{
		Prompts: []stub.Prompt{{Match: "fail", Steps: stub.Steps{stub.Fail{Message: "busy"}}}},
		Turn:    stub.Steps{stub.Say("fine"), stub.End("end_turn"), stub.Pause("idle"), stub.Exit(5)},
	})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("fail\r")
	s.see(`error: .*busy.*\n` + atPrompt)
	s.press("go\r")
	s.see(`fine\n` + atPrompt)
	agent.Release("idle")
	s.wantExit(1)
	s.see(`exited with status 5`)
}

func TestResumedPromptSparesWhatTheShellWrote(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, stub.Scenario{})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.press("draft")
	s.see(`> draft\z`)
	if _, err := s.tty.WriteString("\n$ fg\n"); err != nil {
		t.Fatal(err)
	}
	s.signal(syscall.SIGCONT)
	s.see(`\$ fg\s+> draft\z`)
	s.press("\r" + ctrlD)
	s.wantExit(0)
}

func TestTerminateEndsAConversation(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, stub.Scenario{})
	s := onScreen(c, nil)
	s.see(atPrompt)
	s.signal(syscall.SIGTERM)
	s.wantExit(143)
}

func TestTypeAheadAnswersNoQuestion(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, turn(stub.Pause("typing"), asking("one"), asking("two")), "go")
	s := onScreen(c, nil)
	agent.AwaitMark("typing")
	s.press("y\r1\ry")
	agent.Release("typing")
	s.see(`(?s)\? one .*` + atQuestion)
	s.press("\rwhat\r3\ry\r") // the last is too early for the next question
	s.see(`(?s)one: no\n.*\? two .*` + atQuestion)
	s.press(ctrlD)
	s.wantExit(0)
	s.see(`two: no`)
	s.lacks("yes")
}

func TestQuestionsComeOneAtATime(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, turn(stub.Parallel{
		{asking("one")},
		{stub.Pause("second"), stub.Parallel{{asking("two")}, {stub.Say("mean"), stub.Say("while")}}},
	}), "go")
	s := onScreen(c, nil)
	s.see(`(?s)\? one .*` + atQuestion)
	agent.Release("second")
	s.see(`(?s)mean\n?while\n\? one .*` + atQuestion) // the second call may come between the chunks
	s.press("Y\r")
	s.see(`(?s)one: yes\n.*\? two .*` + atQuestion)
	s.lacks("? one")
	s.press("n\r")
	s.wantExit(0)
	s.see(`two: no`)
}

func TestWithdrawnQuestionGoesAway(t *testing.T) {
	t.Parallel()
	c, agent := runOn(t, turn(
		stub.Call{Method: "session/request_permission", ID: "77", NoWait: true, Params: `{
			"toolCall": {"toolCallId": "t", "title": "` + stub.JSON(strings.Repeat("wide ", 30)) + `"},
			"options": [{"optionId": "a", "name": "Sure", "kind": "allow_once"}]}`},
		stub.Pause("asked"), stub.Notify{Method: "$/cancel_request", Params: `{"requestId": 77}`},
		asking("next"),
	), "go")
	s := onScreen(c, nil)
	s.see(`(?s)Sure.*` + atQuestion)
	s.press("y")
	s.see(`Enter: y\z`)
	agent.Release("asked")
	s.see(`(?s)\? next .*` + atQuestion)
	s.lacks("? wide")
	s.lacks("Sure")
	s.press("\rn\r")
	s.wantExit(0)
	s.see(`next: no`)
}

func TestQuestionTallerThanTheScreenIsShownWhole(t *testing.T) {
	t.Parallel()
	script := "first" + strings.Repeat(`\nmore`, 50) + `\nlast`
	c, _ := runOn(t, turn(stub.Tool{Title: "run", Input: stub.JSON(`{"command": "` + script + `"}`), Steps: stub.Steps{asking("run")}}), "go")
	s := onScreen(c, nil)
	s.see(`(?s)command: first\n( +more\n){50} +last\n.*` + atQuestion)
	s.press(ctrlC)
	s.wantExit(130)
}

func TestAskUsesTheTerminalWhenStdinAndStdoutAreTaken(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, turn(asking("it")), "--permissions", "ask", "-")
	s := onScreen(c, func() { c.Stdin, c.Stdout = strings.NewReader("go"), &c.stdout })
	s.see(atQuestion)
	s.press("1\r")
	if s.wantExit(0); c.stdout.String() != "it: yes\n" {
		t.Errorf("stdout is %q", &c.stdout)
	}
}

func TestHostedWritesAndCommandsAreAskedAbout(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c, _ := runOn(t, turn(
		stub.WriteFile{Path: "refused", Content: "first"}, stub.WriteFile{Path: "allowed", Content: "second"}, stub.WriteFile{Path: "unasked"},
		stub.Terminal{Command: "touch", Args: []string{"a b"}},
	), "--host", "--cwd", dir, "go")
	s := onScreen(c, nil)
	for _, step := range [][2]string{{`\+ first`, "n\r"}, {`\+ second`, "2\r"}, {`Run touch 'a b'`, "n\r"}} {
		s.see(`(?s)` + step[0] + `.*` + atQuestion)
		s.press(step[1])
	}
	s.wantExit(0)
	for name, want := range map[string]bool{"refused": false, "allowed": true, "unasked": true, "a b": false} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v; want it to exist: %t", name, err, want)
		}
	}
}

func TestDumbTerminalGetsNoSequences(t *testing.T) {
	t.Parallel()
	c, _ := runOn(t, turn(asking("it")))
	s := onScreen(c, func() { c.Env = append(c.Env, "TERM=dumb") })
	s.see(atPrompt)
	s.press("go\r")
	s.see(`(?s)> go\n.*` + atQuestion)
	s.press("y\r")
	s.see(`(?s)it: yes\n.*` + atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sequences > 0 {
		t.Errorf("%d sequences were written", s.sequences)
	}
}

// The screen itself fails these tests if a control gets through.
func TestAgentsControlsNeverReachTheTerminal(t *testing.T) {
	t.Parallel()
	const evil = "a\x1b]0;title\a\x1b[2J\u009b2J\x08\x7fz"
	text := stub.JSONOf(evil)
	scenario := stub.Scenario{
		OnStart: stub.Steps{stub.Raw(evil + "\n")},
		On: map[string]stub.Steps{
			"initialize":  {stub.Reply(`{"protocolVersion": 1, "agentInfo": {"name": ` + text + `, "version": ` + text + `}, "authMethods": [{"id": ` + text + `, "name": ` + text + `}]}`)},
			"session/new": {stub.Reply(`{"sessionId": ` + text + `}`)},
		},
		Prompts: []stub.Prompt{
			{Match: "auth", Steps: stub.Steps{stub.Fail{Code: -32000, Message: evil}}},
			{Match: "stop", Steps: stub.Steps{stub.Reply(`{"stopReason": ` + text + `}`)}},
			{Match: "exit", Steps: stub.Steps{stub.Stderr(evil), stub.Exit(1)}},
		},
		Turn: stub.Steps{
			stub.Say("split \x1b"), stub.Say("]0;ti"), stub.Say("tle\x1b"), stub.Say("\\here\n"),
			stub.Think(evil), stub.Say(evil), stub.Plan{{Content: evil}},
			stub.Update(`{"sessionUpdate": "notice", "severity": "info", "title": ` + text + `}`),
			stub.Update(`{"sessionUpdate": "current_mode_update", "currentModeId": ` + text + `}`),
			stub.Update(`{"sessionUpdate": "unknown", "raw": ` + text + `}`),
			stub.Tool{ID: "t", Title: evil, Path: evil, Input: `{` + text + `: [` + text + `]}`, Steps: stub.Steps{
				stub.Update(`{"sessionUpdate": "tool_call_update", "toolCallId": "t", "kind": ` + text + `}`),
				stub.Ask{Options: []stub.PermissionOption{{Name: evil, Kind: acp.AllowOnce}}},
			}},
			stub.Stderr(evil), stub.Fail{Message: evil, Data: text},
		},
	}
	for _, test := range []struct {
		args string
		code int
		last string
	}{
		{"run go", 1, `(?s)split here\n.*stderr ends:\s+az`},
		{"run auth", 4, `(?s)Sign in.*z\)`},
		{"run stop", 3, `(?s)ended with.*z`},
		{"run exit", 1, `(?s)status 1.*z`},
		{"run go --format json --permissions allow", 1, `stderr ends:\s+az`},
		{"info", 0, `(?s)Auth.*z`},
		{"info --format json", 0, `\}\n?\}`},
	} {
		t.Run(test.args, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields(test.args)
			c, _ := runOn(t, scenario, args[1:]...)
			c.Args[1] = args[0]
			s := onScreen(c, nil)
			if test.args == "run go" {
				s.see(atQuestion)
				s.press("y\r")
			}
			s.wantExit(test.code)
			s.see(test.last)
		})
	}
}
