package stubagent_test

import (
	"strings"
	"testing"
)

func (c *client) steer(text string, wants ...string) {
	c.t.Helper()
	params := strings.TrimSuffix(prompt("session-1", text), "}") + `,"_meta":{"steering":{"idleBehavior":"promptRequired"}}}`
	c.call("_session/steering", params, wants...)
}

func TestStepTakesASteer(t *testing.T) {
	bubble(t, `
steering: true
turn: [{say: working}, await_steer, {say: "got ${answer.text}"}]`, func(t *testing.T, c *client) {
		c.call("initialize", hello, `"_meta":{"steering":{"supported":true}},"agentCapabilities"`)
		c.call("session/new", workspace, "session-1")
		c.prompt("go", said("working"))
		c.quiet()
		c.steer("left", "injected", said("got left"), endTurn)
		c.call("session/load", reopen, heard("go"), said("working"), heard("left"), said("got left"), "result")

		c.prompt("go", said("working"))
		c.cancel()
		c.expect(cancelled)
	})
}

func TestUntakenSteersAreAnsweredBeforeTheTurnEnds(t *testing.T) {
	for _, last := range []string{"proceed", "{end: end_turn}"} {
		bubble(t, `
steering: true
prompts:
  - {match: loud, steps: [{say: "${prompt}!"}]}
  - {match: stop, steps: [{end: refusal}]}
turn: [{sleep: 1s}, `+last+`]`, func(t *testing.T, c *client) {
			c.open()
			c.prompt("go")
			c.steer("a", "injected")
			c.steer("loud", "injected", said("a"), said("loud!"), endTurn)
			c.prompt("go")
			c.steer("stop", "injected", "refusal")
			c.quiet()
		})
	}
}

func TestSteerThatMissesTheTurn(t *testing.T) {
	bubble(t, `
steering: true
on: {_session/steering: [{sleep: 2s}]}
turn: [{sleep: 1s}]`, func(t *testing.T, c *client) {
		c.open()
		c.prompt("go")
		c.steer("late", endTurn, `"outcome":"promptRequired" & noRunningTurn`)
		c.call("_session/steering", prompt("session-1", "unowned"), "startedNewTurn", said("unowned"))
		c.quiet()
	})
}
