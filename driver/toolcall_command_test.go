package driver_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

type ranCommand struct {
	Command, Output string
	Truncated       bool
	Exit            *int
}

func commandOf(c driver.ToolCall) ranCommand {
	return ranCommand{c.Command, c.Output, c.OutputTruncated, c.ExitCode}
}

func textContent(text string) string {
	return fmt.Sprintf(`"content":[{"type":"content","content":{"type":"text","text":%q}}]`, text)
}

func terminalMeta(key, text string) string {
	return fmt.Sprintf(`"_meta":{%q:{"data":%q}}`, key, text)
}

func TestACallGivesItsCommandWhicheverWayItCame(t *testing.T) {
	const (
		execute = `"title":"Run","kind":"execute","rawInput":{"command":"make","description":"Build it"}`
		done    = `"status":"completed",`
		failed  = `"status":"failed",`
	)
	delta := func(text string) string { return terminalMeta("terminal_output_delta", text) }
	for name, c := range map[string]struct {
		agent    string
		messages []string // an announcement, then updates
		want     ranCommand
	}{
		"deltas":                         {"", []string{execute, delta("a\n"), delta("b\n"), failed + `"_meta":{"terminal_exit":{"exit_code":3}}`}, ranCommand{"make", "a\nb\n", false, new(3)}},
		"deltas of a command that reads": {"", []string{`"title":"Read a","kind":"read","rawInput":{"command":"cat a"}`, delta("a")}, ranCommand{"cat a", "a", false, nil}},
		"a snapshot between deltas":      {"", []string{execute, delta("a"), terminalMeta("terminal_output_snapshot", "b"), delta("c")}, ranCommand{"make", "bc", false, nil}},
		"deltas, and then a summary":     {"", []string{execute, delta("a"), done + textContent("Done.") + `,"rawOutput":"…"`}, ranCommand{"make", "a", false, nil}},
		"ended by a signal":              {"", []string{execute, `"_meta":{"terminal_exit":{"exit_code":null,"signal":"SIGKILL"}}`}, ranCommand{Command: "make"}},
		"pi's real code": {"pi-acp", []string{`"title":"make","kind":"execute"`, terminalMeta("terminal_output", "a\n"),
			failed + `"_meta":{"terminal_output":{"data":"\n\nCommand exited with code 3"},"terminal_exit":{"exit_code":1}}`}, ranCommand{"make", "a\n", false, new(3)}},
		"Claude's failure":               {"", []string{execute, failed + `"rawOutput":"Exit code 3\na",` + textContent("```\nExit code 3\na\n```")}, ranCommand{"make", "a", false, new(3)}},
		"output that only looks like it": {"", []string{execute, done + `"rawOutput":"Exit code 3\na"`}, ranCommand{"make", "Exit code 3\na", false, nil}},
		"a placeholder":                  {"", []string{execute, done + `"rawOutput":"(Bash completed with no output)"`}, ranCommand{Command: "make"}},
		"OpenCode's metadata":            {"", []string{execute, done + `"rawOutput":{"output":"a","metadata":{"exit":0,"truncated":true}}`}, ranCommand{"make", "a", true, new(0)}},
		"Copilot's trailer":              {"", []string{execute, done + `"rawOutput":{"content":"a\n<shellId: 0 completed with exit code 3>"}`}, ranCommand{"make", "a\n", false, new(3)}},
		"Qwen's result":                  {"", []string{execute, failed + textContent("Command: make") + `,"rawOutput":{"output":"","exitCode":3}`}, ranCommand{"make", "", false, new(3)}},
		"two streams":                    {"", []string{execute, done + `"rawOutput":{"stdout":"a\n","stderr":"b\n","exit_code":2}`}, ranCommand{"make", "a\nb\n", false, new(2)}},
		"content that grows":             {"", []string{execute, textContent("a"), textContent("ab")}, ranCommand{"make", "ab", false, nil}},
		"a code block":                   {"", []string{execute, done + textContent("```console\na\n```")}, ranCommand{"make", "a", false, nil}},
		"content that describes":         {"", []string{execute + "," + textContent("In /src"), textContent("Build it"), `"status":"completed"`}, ranCommand{Command: "make"}},
		"Gemini's title":                 {"gemini-cli", []string{`"title":"make","kind":"execute"`, done + textContent("a")}, ranCommand{"make", "a", false, nil}},
		"another agent's title":          {"", []string{`"title":"Run the tests","kind":"execute"`}, ranCommand{}},
		"a list of words":                {"", []string{`"title":"","kind":"execute","rawInput":{"command":["sh","-c","echo it's"]}`}, ranCommand{Command: `sh -c 'echo it'\''s'`}},
		"arguments apart":                {"", []string{`"title":"","kind":"execute","rawInput":{"command":"rm","args":["-r","a b",7]}`}, ranCommand{Command: "rm -r 'a b' 7"}},
		"input that is replaced":         {"", []string{execute, `"rawInput":{"script":"rm a"}`}, ranCommand{}},
		"not a command":                  {"", []string{`"title":"","kind":"edit","rawInput":{"command":"view"}`, done + `"rawOutput":"a"`}, ranCommand{}},
		"values of other types":          {"", []string{`"title":"","kind":"execute","rawInput":[1]`, `"rawOutput":{"output":1,"exitCode":"3"},"_meta":{"terminal_output":[],"terminal_exit":{"exit_code":1e99}}`}, ranCommand{}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, fmt.Sprintf(`"agentInfo":{"name":%q,"version":"1"}`, c.agent), driver.Options{}, func(t *testing.T, p *puppet) {
				turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
				p.update("s", "tool_call", `"toolCallId":"t",`+c.messages[0])
				for _, members := range c.messages[1:] {
					p.update("s", "tool_call_update", `"toolCallId":"t",`+members)
				}
				p.end(prompt, acp.StopEndTurn)
				same(t, c.want, commandOf(start(turn.Wait).must(t).ToolCalls[0]))
			})
		})
	}
}

func TestACallThatReusesAnIDHasNoEarlierCommand(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.update("s", "tool_call", `"toolCallId":"t","title":"a","kind":"execute","rawInput":{"command":"ls"},`+terminalMeta("terminal_output", "a"))
		p.update("s", "tool_call", `"toolCallId":"t","title":"b"`)
		p.end(prompt, acp.StopEndTurn)
		same(t, ranCommand{}, commandOf(start(turn.Wait).must(t).ToolCalls[0]))
	})
}

func TestOutputKeepsItsEndWithinTheBounds(t *testing.T) {
	const limit, keep = 8000, 1000
	playBoth(t, nothing, driver.Options{MaxQueueBytes: limit}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		running := start(func() (driver.Result, error) { return s.Run(t.Context(), driver.Text("go")) })
		prompt := p.expect(acp.MethodSessionPrompt)
		printed := map[acp.ToolCallID]string{}
		for call := range 12 {
			id := acp.ToolCallID(fmt.Sprint(call))
			p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":%q,"title":"","kind":"execute"`, id))
			for i := range 3 * call {
				chunk := fmt.Sprint(i) + strings.Repeat("€", i*i%900)
				printed[id] += chunk
				p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":%q,`, id)+terminalMeta("terminal_output_delta", chunk))
			}
			p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":%q,"_meta":{}`, id)) // only Output holds any now
		}
		p.end(prompt, acp.StopEndTurn)
		result, total := running.must(t), 0
		for _, c := range result.ToolCalls {
			n := len(c.Output)
			if total += n; n > keep || n < keep-2 || !c.OutputTruncated || !utf8.ValidString(c.Output) || !strings.HasSuffix(printed[c.ToolCallID], c.Output) {
				t.Errorf("call %s has %d bytes, truncated %v: %q", c.ToolCallID, n, c.OutputTruncated, c.Output)
			}
		}
		if total == 0 || total+512*len(result.ToolCalls) > limit || !result.Truncated {
			t.Errorf("the calls hold %d bytes, and Truncated is %v", total, result.Truncated)
		}
	})
}

func TestACommandSurvivesJSON(t *testing.T) {
	const stored = `{"call":{"sessionUpdate":"tool_call","toolCallId":"t","title":"make"},"command":"make","output":"a","outputTruncated":true,"exitCode":0}`
	var call driver.ToolCall
	if err := json.Unmarshal([]byte(stored), &call); err != nil {
		t.Fatal(err)
	}
	same(t, ranCommand{"make", "a", true, new(0)}, commandOf(call))
	again, _ := json.Marshal(call)
	sameJSON(t, stored, again)
}
