package stubagent_test

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/stubagent"
)

func TestAskBranchesOnTheKindOfTheChosenOption(t *testing.T) {
	const scenario = `
turn:
  - tool:
      steps:
        - ask:
            options: [{id: reject, kind: allow_always}, {id: allow, kind: reject_once}]
            allowed: [{say: yes}]
            rejected: [{say: no}]
            cancelled: [{say: never mind}]
`
	bubble(t, scenario, func(_ *testing.T, c *client) {
		c.open()
		for _, round := range [][3]string{
			{`"result":{"outcome":{"outcome":"selected","optionId":"reject"}}`, "yes", "completed"},
			{`"result":{"outcome":{"outcome":"selected","optionId":"allow"}}`, "no", "failed"},
			{`"result":{"outcome":{"outcome":"selected","optionId":"other"}}`, "no", "failed"},
			{`"error":{"code":-32603,"message":"no"}`, "no", "failed"},
			{`"result":{"outcome":{"outcome":"cancelled"}}`, "never mind", "failed"},
		} {
			c.prompt("", "tool_call")
			c.answer("request_permission", round[0])
			c.expect(said(round[1]), round[2], endTurn)
		}
		c.prompt("", "tool_call")
		c.cancel()
		c.answer("request_permission", `"result":{"outcome":{"outcome":"cancelled"}}`)
		c.expect(said("never mind"), cancelled)
	})
}

func TestToolFailsIfAnyBranchIsRefused(t *testing.T) {
	bubble(t, "turn: [{tool: {steps: [{parallel: [[ask], [{sleep: 1s}]]}]}}]", func(_ *testing.T, c *client) {
		c.open()
		c.prompt("", "tool_call")
		c.answer("request_permission", `"result":{"outcome":{"outcome":"selected","optionId":"reject_once"}}`)
		c.expect("failed", endTurn)
	})
}

func TestStubAsksOnlyForWhatTheClientOffers(t *testing.T) {
	const scenario = `
turn:
  - read_file: {path: a, as: a}
  - write_file: {path: b, as: b}
  - terminal: {command: c}
  - say: ${a.error.code} ${b.error.code} ${answer.error.code}
`
	bubble(t, scenario, func(_ *testing.T, c *client) {
		c.call("initialize", `{"protocolVersion":1,"clientCapabilities":{"terminal":false}}`, "result")
		c.call("session/new", workspace, "result")
		c.prompt("", said("-32601 -32601 -32601"), endTurn)
	})
}

func TestCancelledTerminalIsReleased(t *testing.T) {
	bubble(t, "turn: [{terminal: {command: c}}]", func(_ *testing.T, c *client) {
		c.open()
		c.prompt("")
		c.answer("terminal/create", `"result":{"terminalId":"T"}`)
		c.expect("terminal/wait_for_exit")
		c.cancel()
		c.expect("$/cancel_request")
		c.answer("terminal/release", `"result":{}`)
		c.expect(cancelled)
	})
}

func TestCallsKeepTheirIDsAndExposeTheAnswer(t *testing.T) {
	const scenario = `
turn:
  - notify: {method: _vendor/ping}
  - call: {method: a, id: 9007199254740993, as: big}
  - call: {method: b, id: "${request.id}", params: {sessionId: other, n: "${big.result.list}", t: "${big.result.list.1}!"}}
  - call: {method: c, id: a-1, no_wait: true}
  - notify: {method: $/cancel_request, params: {requestId: a-1}}
  - if: {value: "${answer.error.code}", is: -32601, then: [{say: "${big.id} $${kept}"}], else: [{say: wrong}]}
  - if: {value: "${prompt}", matches: ^x, then: [{say: wrong}], else: [{say: "[${answer.no.such}]"}]}
`
	bubble(t, scenario, func(_ *testing.T, c *client) {
		c.open()
		c.prompt("", `"method":"_vendor/ping","params":{"sessionId":"session-1"}`)
		c.answer(`"id":9007199254740993,`, `"result":{"list":[1,"two"]}`)
		c.answer(`"id":3, & {"sessionId":"other","n":[1,"two"],"t":"two!"}`, `"error":{"code":-32601,"message":"m"}`)
		c.expect(`"id":"a-1"`, `"params":{"requestId":"a-1"}`, said("9007199254740993 ${kept}"), said("[]"), endTurn)
	})
}

func TestParallelBranchesAreOpenAtOnce(t *testing.T) {
	bubble(t, "turn: [{parallel: [[{call: {method: m}}], [{call: {method: m}}]]}]", func(_ *testing.T, c *client) {
		c.open()
		c.prompt("", `"method":"m"`, `"method":"m"`)
		c.send(`"id":1,"result":{}`)
		c.quiet()
		c.send(`"id":0,"result":{}`)
		c.expect(endTurn)
	})
}

func TestAnyMethodCanBeOverridden(t *testing.T) {
	const scenario = `
protocol_version: 9
on:
  session/new:
    - if:
        value: ${count}
        is: 1
        then: [{say: before}, proceed, {say: after}]
        else: [{reply: {sessionId: mine}}]
  session/load: [{flood: {count: 2, text: "old ${i}"}}, {reply: null}]
  session/list: [{fail: {code: 400, message: no, data: [1]}}]
  session/set_mode: [hang]
  _vendor/ask: [{await: _vendor/go}, {reply: "${request.params}"}]
  session/cancel: [{say: "cancel in ${session}"}]
`
	bubble(t, scenario, func(_ *testing.T, c *client) {
		c.call("initialize", hello, `"protocolVersion":9`)
		c.call("session/new", workspace, `"session-1" & `+said("before"), `"result"`, said("after"))
		c.call("session/new", workspace, `"result":{"sessionId":"mine"}`)
		c.call("session/prompt", prompt("mine", "a"), said("a"), endTurn)
		c.call("session/load", `{"sessionId":"new"}`, said("old 0"), said("old 1"), `"result":null`)
		c.call("session/prompt", prompt("new", "b"), said("b"), endTurn)
		c.call("session/list", "{}", `"error":{"code":400,"message":"no","data":[1]}`)
		c.request("session/set_mode", first)
		c.request("_vendor/ask", `{"a":1}`)
		c.quiet()
		c.send(`"method":"_vendor/go"`)
		c.expect(`"result":{"a":1}`)
		c.cancel()
		c.expect(said("cancel in session-1"))
		c.in.Close()
		equal(t, nil, <-c.exit)
	})
}

func TestStepsAfterAwaitCancelRunHoweverEarlyTheCancel(t *testing.T) {
	bubble(t, "turn: [{say: a}, await_cancel, {sleep: 1s}, {say: b}, {end: end_turn}, {sleep: 1s}, {say: late}]", func(_ *testing.T, c *client) {
		c.open()
		for range 20 {
			c.prompt("")
			c.cancel()
			c.expect(said("a"), said("b"), endTurn, said("late"))
		}
	})
}

func TestIgnoredCancelInterruptsNothing(t *testing.T) {
	bubble(t, "ignore_cancel: true\nturn: [{repeat: {times: 2, steps: [{sleep: 1s}, {say: '${i}'}]}}]", func(_ *testing.T, c *client) {
		c.open()
		c.prompt("")
		c.cancel()
		c.expect(said("0"), said("1"), endTurn)
	})
}

func TestHangOutlastsACancelButNotTheInput(t *testing.T) {
	bubble(t, "turn: [hang]", func(t *testing.T, c *client) {
		c.open()
		c.prompt("")
		c.cancel()
		c.quiet()
		c.in.Close()
		equal(t, nil, <-c.exit)
		equal(t, "", <-c.lines)
	})
}

func TestIgnoredEOFLeavesStepsRunning(t *testing.T) {
	bubble(t, "ignore_eof: true\non_eof: [{raw: \"bye\\n\"}]\nturn: [{sleep: 1h}]", func(_ *testing.T, c *client) {
		c.open()
		c.prompt("")
		c.in.Close()
		c.expect("bye", endTurn)
		c.quiet()
	})
}

func TestStubThatStopsReadingBlocksTheClient(t *testing.T) {
	bubble(t, "on: {session/new: [stop_reading]}", func(t *testing.T, c *client) {
		c.open()
		written := make(chan struct{}, 1)
		go func() {
			_, _ = io.WriteString(c.in, strings.Repeat("\n", 1<<20))
			written <- struct{}{}
		}()
		c.quiet()
		equal(t, 0, len(written))
		c.in.Close()
		c.quiet()
	})
}

func status(err error) int {
	if exit, ok := errors.AsType[*stubagent.ExitError](err); ok {
		return exit.Status
	}
	return -1
}

func TestCrashLeavesHalfAFrame(t *testing.T) {
	bubble(t, "turn: [{stderr: oh}, {flood: {stderr: true, text: 'no', size: 5}}, {crash: {status: 7}}, {say: never}]", func(t *testing.T, c *client) {
		c.open()
		if last := c.prompt("", `{"jsonrpc"`); strings.ContainsAny(last, "}\n") {
			t.Errorf("the frame is whole: %q", last)
		}
		equal(t, 7, status(<-c.exit))
		equal(t, "ohnonon", c.stderr.String())
	})
}

func TestClosedOutputIsNotAnExit(t *testing.T) {
	bubble(t, "turn: [close_output]", func(t *testing.T, c *client) {
		c.open()
		c.prompt("")
		equal(t, "", <-c.lines)
		c.quiet()
	})
}

func TestWireFaultsShapeEveryFrame(t *testing.T) {
	const scenario = `
crlf: true
string_ids: true
byte_delay: 1ms
on_start: [{raw: !!binary /wo=}]
`
	bubble(t, scenario, func(t *testing.T, c *client) {
		equal(t, "\xff\n", c.line())
		start := time.Now()
		line := c.call("initialize", hello, `"id":"1" & `+"}\r\n")
		equal(t, time.Duration(len(line)-1)*time.Millisecond, time.Since(start))
	})
}

func TestFloodKeepsOrderAndSize(t *testing.T) {
	bubble(t, "turn: [{flood: {count: 2000, text: '${i},'}}, {flood: {size: 100000}}, {flood: {count: 1000000000}}]", func(t *testing.T, c *client) {
		c.open()
		c.prompt("")
		for i := range 2000 {
			c.expect(said(strconv.Itoa(i) + ","))
		}
		c.expect(said(strings.Repeat("x", 100000)))
		c.cancel()
		for !strings.Contains(c.line(), cancelled) {
		}
	})
}

func TestNobodyPassesARendezvousAlone(t *testing.T) {
	scenario := stubagent.Scenario{Turn: stubagent.Steps{stubagent.Rendezvous{Dir: t.TempDir(), Count: 3}}}
	synctest.Test(t, func(t *testing.T) {
		var waiting []*client
		for range 3 {
			time.Sleep(time.Second)
			for _, c := range waiting {
				c.quiet()
			}
			c := serve(t, scenario)
			c.open()
			c.prompt("")
			waiting = append(waiting, c)
		}
		for _, c := range waiting {
			c.expect(endTurn)
		}
	})
}

func TestProtocolTypesServeAsJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, stubagent.Scenario{Turn: stubagent.Steps{
			stubagent.Update(stubagent.JSONOf(&acp.UsageUpdate{Used: 1, Size: 2})),
			&stubagent.Child{},
		}})
		c.open()
		c.prompt("", `{"sessionUpdate":"usage_update","used":1,"size":2}`)
		contains(t, (<-c.exit).Error(), "in memory cannot have children")
	})
}
