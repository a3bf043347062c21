package stubagent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/stubagent"
)

// recording has one frame a second, and so frame N is on line N+1.
var recording = []string{
	`client "id":71,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"old","version":"0"}}`,
	`agent "id":71,"result":{"protocolVersion":1}`,
	`client "id":72,"method":"session/new","params":{"cwd":"/old/work","_meta":{"trace":"1"},"mcpServers":[{"name":"db","env":[{"name":"KEY","value":"[redacted]"}]}]}`,
	`agent "id":"72","result":{"sessionId":"session-1"}`,
	`client "id":73,"method":"session/prompt","params":{"sessionId":"session-1","prompt":[{"type":"text","text":"build"}]}`,
	`agent "id":73,"method":"terminal/create","params":{"sessionId":"session-1","command":"cd /old/work/a /old/workshop /x/old/work /old/work.git /old/work."}`,
	`client "id":73,"result":{"terminalId":"1"}`,
	`agent "id":0,"method":"terminal/output","params":{"terminalId":"1","note":"1"}`,
	`agent "id":1,"method":"fs/read_text_file","params":{"path":"/old/work/a"}`,
	`client "id":0,"result":{"output":"/old/work"}`,
	`client "id":1,"error":{"code":-32002,"message":"old words"}`,
	`agent "id":73,"result":{"stopReason":"end_turn"}`,
}

func replay(t *testing.T, frames []string, realTime bool, test func(*testing.T, *client)) {
	// As a Windows editor would leave it.
	text := "\ufeff" + `{"format":"acpdrive-transcript","version":1}`
	for i, frame := range frames {
		from, members, _ := strings.Cut(frame, " ")
		text += fmt.Sprintf("\r\n"+`{"ms":%d,"from":%q,"frame":{"jsonrpc":"2.0",%s}}`, i*1000, from, members)
	}
	path := filepath.Join(t.TempDir(), "t.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, stubagent.Scenario{Replay: path, RealTime: realTime})
		c.dir = "/new"
		test(t, c)
	})
}

func (c *client) reachPrompt() {
	c.call("initialize", hello, `"id":1,"result"`)
	c.call("session/new", `{"cwd":"$DIR","mcpServers":[{"name":"db","args":[],"env":[{"name":"KEY","value":"live"}]}]}`, `"id":2,"result"`)
}

func (c *client) playTurn() {
	c.prompt("build")
	c.answer(`"id":73 & "cd /new/a /old/workshop /x/old/work /old/work.git /new."`, `"result":{"terminalId":"T9"}`)
	c.expect(`{"terminalId":"T9","note":"1"}`, `"/new/a"`)
	c.send(`"id":1,"error":{"code":-32002,"message":"new words"}`)
	c.send(`"id":0,"result":{"output":"$DIR"}`)
	c.expect(`"id":3,"result" & ` + endTurn)
}

func TestReplayRemapsAndToleratesWhatDiffersBetweenRuns(t *testing.T) {
	// In real time the agent's six frames take a second each, and the client's none.
	for realTime, want := range map[bool]time.Duration{false: 0, true: 6 * time.Second} {
		replay(t, recording, realTime, func(t *testing.T, c *client) {
			start := time.Now()
			c.reachPrompt()
			c.playTurn()
			equal(t, want, time.Since(start))
			c.call("session/close", first, `"result":{}`)
			c.in.Close()
			equal(t, nil, <-c.exit)
		})
	}
}

func TestReplayShowsWhereTheClientDeparts(t *testing.T) {
	for want, depart := range map[string]func(*client){
		"line 6: the client departs from the recording at session/prompt & params.prompt.0.text\n  - \"build\"\n  + \"test\"": func(c *client) {
			c.prompt("test")
		},
		`line 6: & session/prompt & session/set_mode`: func(c *client) { c.request("session/set_mode", first) },
		`line 8: & at the answer to terminal/create & error` + "\n  - (nothing)": func(c *client) {
			c.prompt("build")
			c.answer("terminal/create", `"error":{"code":-32601,"message":"no"}`)
		},
		`line 8: the client waits without sending & terminalId`: func(c *client) { c.prompt("build") },
		`line 6: the client left without sending & build`:       func(c *client) { c.in.Close() },
		`after the end of the recording & "value":"[redacted]"`: func(c *client) {
			c.playTurn()
			c.request("session/new", `{"mcpServers":[{"env":[{"name":"KEY","value":"live"}]}]}`)
		},
	} {
		replay(t, recording, false, func(t *testing.T, c *client) {
			c.reachPrompt()
			depart(c)
			contains(t, fmt.Sprint(<-c.exit), want)
		})
	}
}

func TestRedactionExcusesOnlyTheRedactedPart(t *testing.T) {
	frames := []string{`client "id":1,"method":"m","params":["a=[redacted] b=[redacted] c"]`, `agent "id":1,"result":{}`}
	for sent, fits := range map[string]bool{"a=1 b=2 c": true, "a= b=2 c c": true, "A=1 b=2 c": false, "a=1 c": false, "a=1 b=2": false} {
		replay(t, frames, false, func(t *testing.T, c *client) {
			c.request("m", "["+quote(sent)+"]")
			if answered := <-c.lines != ""; answered != fits {
				t.Errorf("%q: answered = %v", sent, answered)
			}
		})
	}
}

func TestReplayWaitsForAnIdleClient(t *testing.T) {
	replay(t, recording, false, func(_ *testing.T, c *client) {
		c.reachPrompt()
		time.Sleep(time.Hour)
		c.playTurn()
	})
}

func TestReplayOfAnAgentThatDiedEndsInItsDeath(t *testing.T) {
	replay(t, recording[:5], false, func(t *testing.T, c *client) {
		c.reachPrompt()
		c.prompt("build")
		equal(t, 1, status(<-c.exit))
		contains(t, c.stderr.String(), "session/prompt unanswered")
	})
}
