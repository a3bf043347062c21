package stubagent_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"github.com/acpdrive/acpdrive/stubagent"
)

const everyCorrectStep = `
page_size: 1
prompts:
  - match: ^work
    steps:
      - think: hm
      - plan: [{content: do it}]
      - tool:
          title: Build
          kind: execute
          path: a.txt
          input: {prompt: "${prompt}"}
          output: built
          steps:
            - ask
            - terminal: {command: make, args: [all], env: {A: b}, dir: sub, output_byte_limit: 9, as: make}
      - read_file: {path: a.txt, line: 2, limit: 3, as: file}
      - write_file: {path: b.txt, content: "${file.result.content}+${make.result.output}"}
      - flood: {count: 2}
      - say: ${mode} ${model}
  - match: ^wait
    steps: [{read_file: {path: slow}}]
`

// useEverything takes a stub through every method and every well-behaved step.
func useEverything(c *client) {
	c.open()
	c.call("authenticate", `{"methodId":"stub"}`, `"result":{}`)
	c.call("session/set_mode", `{"sessionId":"session-1","modeId":"ask"}`, `config_option_update & "currentValue":"ask"`, `"result":{}`)
	c.call("session/set_config_option", `{"sessionId":"session-1","configId":"mode","value":"code"}`,
		`"currentModeId":"code"`, `"currentValue":"code"`)
	c.call("session/set_config_option", `{"sessionId":"session-1","configId":"model","value":"stub-large"}`, `"currentValue":"stub-large"`)
	c.prompt("héllo ${x}", said("héllo ${x}"), endTurn)
	c.call("session/close", first, `"result":{}`)
	c.prompt("closed", `"code":-32002`)
	c.call("session/load", reopen, `user_message_chunk & héllo`, said("héllo ${x}"), `"result" & "currentValue":"stub-large"`)
	c.call("session/resume", reopen, `"result" & "currentModeId":"code"`)

	c.prompt("work", `agent_thought_chunk & hm`, `"plan" & "priority":"medium"`, `"tool_call" & "rawInput":{"prompt":"work"} & a.txt`)
	c.answer(`session/request_permission & "toolCallId":"tool-1"`, `"result":{"outcome":{"outcome":"selected","optionId":"allow_once"}}`)
	c.answer(`terminal/create & "args":["all"] & {"name":"A","value":"b"} & "outputByteLimit":9 & sub"`, `"result":{"terminalId":"T"}`)
	c.expect(`in_progress & {"type":"terminal","terminalId":"T"}`)
	c.answer(`terminal/wait_for_exit & "T"`, `"result":{"exitCode":0}`)
	c.answer(`terminal/output`, `"result":{"output":"made","truncated":false}`)
	c.answer(`terminal/release`, `"result":{}`)
	c.expect(`"status":"completed" & built`)
	c.answer(`fs/read_text_file & "line":2 & "limit":3`, `"result":{"content":"text"}`)
	c.answer(`fs/write_text_file & "content":"text+made"`, `"result":{}`)
	c.expect(said("x"), said("x"), said("code stub-large"), endTurn)

	c.prompt("wait", `fs/read_text_file & "id":7`)
	c.cancel()
	c.expect(`$/cancel_request & "requestId":7`, cancelled)

	c.call("session/new", `{"cwd":"$DIR/b","additionalDirectories":["$DIR/c"],"mcpServers":[]}`, `"session-2"`)
	c.call("session/list", `{}`, `"session-1" & "nextCursor":"after-1"`)
	c.call("session/list", `{"cwd":"$DIR/b"}`, `"result":{"sessions":[{"additionalDirectories" & "session-2"}]}`)
	c.call("session/delete", first, `"result":{}`)
	c.call("session/list", `{"cursor":"after-1"}`, `"result":{"sessions":[ & "session-2"}]}`)
	c.call("session/load", reopen, `"code":-32002`)
	c.call("session/delete", first, `"result":{}`)
	c.call("logout", `{}`, `"result":{}`)
	c.in.Close()
	equal(c.t, nil, <-c.exit)
}

func TestStubIsACompleteAgent(t *testing.T) {
	bubble(t, everyCorrectStep, func(_ *testing.T, c *client) { useEverything(c) })
}

func TestEveryFrameFitsTheSchema(t *testing.T) {
	schema := schematest.Load(t)
	bubble(t, everyCorrectStep, func(t *testing.T, c *client) {
		useEverything(c)
		if err := schema.Check(c.frames); err != nil {
			t.Error(err)
		}
	})
	bubble(t, "turn: [{update: {sessionUpdate: plan}}]", func(t *testing.T, c *client) {
		c.open()
		c.prompt("", "plan", endTurn)
		if schema.Check(c.frames) == nil {
			t.Error("the control, a plan without entries, passed")
		}
	})
}

func TestClientMistakesAreRefusedAndTheStubGoesOn(t *testing.T) {
	bubble(t, "capabilities: {sessionCapabilities: {list: {}}}", func(t *testing.T, c *client) {
		c.call("session/new", workspace, `-32600 & before initialize`)
		c.call("initialize", hello, `"agentCapabilities":{"sessionCapabilities":{"list":{}}}`)
		c.call("session/new", workspace, `"session-2"`)
		for _, bad := range [][3]string{
			{"nonsense", `{}`, "-32601"},
			{"session/load", reopen, "-32601"},
			{"session/new", `{"cwd":"$DIR","mcpServers":null}`, "-32602 & mcpServers"},
			{"session/new", `{"cwd":"here","mcpServers":[]}`, "-32602 & absolute"},
			{"session/new", `{"cwd":7,"mcpServers":[]}`, "-32602 & cwd"},
			{"session/new", `{"cwd":"$DIR","mcpServers":[{"type":"http"}]}`, "-32602 & mcpCapabilities.http"},
			{"session/new", `{"cwd":"$DIR","mcpServers":[],"additionalDirectories":["$DIR"]}`, "-32602 & additionalDirectories"},
			{"session/new", `{"cwd":"$DIR","mcpServers":[],"systemPrompt":{}}`, "-32602 & systemPrompt"},
			{"session/prompt", `{"sessionId":"session-2","prompt":[{"type":"image"}]}`, "-32602 & promptCapabilities.image"},
			{"session/prompt", prompt("other", ""), "-32002"},
			{"session/set_mode", `{"sessionId":"session-2","modeId":"x"}`, "-32602"},
			{"session/list", `{"cursor":"x"}`, "-32602 & cursor"},
			{"authenticate", `{"methodId":"x"}`, "-32602"},
		} {
			c.call(bad[0], bad[1], bad[2])
		}
		if _, err := io.WriteString(c.in, "garbage\n\r\n[]\n"); err != nil {
			t.Fatal(err)
		}
		c.expect(`"id":null & -32700`, `"id":null & -32600`)
		c.send(`"method":"_unknown/notification"`)
		c.send(`"id":"stray","result":{}`)
		c.call("session/prompt", prompt("session-2", "still here"), said("still here"), endTurn)
	})
}

func TestAuthenticationIsRequiredUntilGivenAndAfterLogout(t *testing.T) {
	bubble(t, "auth_methods: [browser, key]\nrequire_auth: session/prompt", func(_ *testing.T, c *client) {
		c.open()
		c.prompt("a", "-32000")
		c.call("authenticate", `{"methodId":"key"}`, `"result":{}`)
		c.prompt("a", said("a"), endTurn)
		c.call("logout", `{}`, `"result":{}`)
		c.prompt("a", "-32000")
	})
}

func TestSessionsRunAtOnceAndEachQueuesItsTurns(t *testing.T) {
	bubble(t, "turn: [{sleep: 1h}]", func(t *testing.T, c *client) {
		const sessions = 100
		c.call("initialize", hello, "result")
		for range sessions {
			c.call("session/new", workspace, "result")
		}
		start := time.Now()
		for i := range sessions {
			c.request("session/prompt", prompt(fmt.Sprint("session-", i+1), ""))
		}
		c.request("session/prompt", prompt("session-1", ""))
		for range sessions {
			c.expect(endTurn)
		}
		equal(t, time.Hour, time.Since(start))
		c.expect(fmt.Sprintf(`"id":%d, & %s`, c.nextID, endTurn))
		equal(t, 2*time.Hour, time.Since(start))
	})
}

func TestEveryWayOfCancellingEndsTheTurnAsCancelled(t *testing.T) {
	for name, cancel := range map[string]func(*client){
		"session/cancel":   (*client).cancel,
		"$/cancel_request": func(c *client) { c.send(`"method":"$/cancel_request","params":{"requestId":3}`) },
		"session/close":    func(c *client) { c.request("session/close", first) },
		"session/delete":   func(c *client) { c.request("session/delete", first) },
		"EOF":              func(c *client) { c.in.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, "turn: [{say: a}, {sleep: 1h}, {say: never}]", func(_ *testing.T, c *client) {
				c.open()
				c.prompt("", said("a"))
				cancel(c)
				c.expect(`"id":3, & ` + cancelled)
				if c.nextID == 4 {
					c.expect(`"id":4,"result":{}`)
				}
			})
		})
	}
}

func TestCancelTakesQueuedTurnsAndSparesLaterOnesAndOtherSessions(t *testing.T) {
	bubble(t, "turn: [{say: '${prompt}'}, {sleep: 1h}]", func(_ *testing.T, c *client) {
		c.open()
		c.call("session/new", workspace, "session-2")
		c.call("session/prompt", prompt("session-2", "other"), said("other"))
		c.prompt("one", said("one"))
		c.prompt("two")
		c.cancel()
		c.expect(`"id":5, & `+cancelled, `"id":6, & `+cancelled)
		c.prompt("three", said("three"), endTurn, endTurn)
	})
}

func TestCancelledRequestGetsItsErrorCode(t *testing.T) {
	bubble(t, "on: {session/list: [{sleep: 1h}]}", func(_ *testing.T, c *client) {
		c.open()
		c.request("session/list", "{}")
		c.send(`"method":"$/cancel_request","params":{"requestId":3}`)
		c.expect("-32800")
	})
}

func TestPromptBeforeEOFIsStillAnswered(t *testing.T) {
	input := strings.Join([]string{
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":` + hello + `}`,
		`{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"mcpServers":[],"cwd":` + quote(t.TempDir()) + `}}`,
		`{"jsonrpc":"2.0","id":3,"method":"session/prompt","params":` + prompt("session-1", "last words") + `}`,
	}, "\r\n")
	var output strings.Builder
	equal(t, nil, stubagent.Serve(t.Context(), strings.NewReader(input), &output, stubagent.Scenario{}, nil))
	contains(t, output.String(), said("last words")+" & "+endTurn)
}

func TestSavedSessionsCanBeListedAndLoaded(t *testing.T) {
	bubble(t, "sessions: [{id: session-1, title: Old, history: [{say: old}]}]", func(_ *testing.T, c *client) {
		c.call("initialize", hello, "result")
		c.call("session/list", "{}", `"sessionId":"session-1","title":"Old"`)
		c.call("session/load", reopen, said("old"), "result")
		c.call("session/new", workspace, `"session-2"`)
	})
}
