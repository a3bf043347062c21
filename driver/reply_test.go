package driver_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestMessagesAreSplitByIDAndByToolCalls(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		var streamed []string
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
			if n.StartsMessage {
				streamed = append(streamed, "")
			}
			if chunk, ok := n.Update.(*acp.AgentMessageChunk); ok {
				streamed[len(streamed)-1] += acp.TextOf(chunk.Content)
			}
		}}))
		say := func(id, text string) {
			p.update("s", "agent_message_chunk", fmt.Sprintf(`"messageId":%q,"content":{"type":"text","text":%q}`, id, text))
		}
		p.say("s", "no ")
		p.say("s", "id")
		say("1", "one ")
		p.update("s", "agent_thought_chunk", `"messageId":"t","content":{"type":"text","text":"hm"}`)
		p.say("s", "and ")
		say("1", "the same")
		say("2", "")
		say("3", "three")
		p.update("s", "tool_call", `"toolCallId":"a","title":"Read"`)
		say("3", "after ")
		p.update("s", "tool_call_update", `"toolCallId":"a","status":"completed"`)
		say("3", "a call")
		p.update("s", "tool_call_update", `"toolCallId":"b","status":"completed"`)
		p.say("s", "after one that was never announced")
		p.update("s", "tool_call", `"toolCallId":"c","title":"Read"`)
		p.end(prompt, acp.StopEndTurn)

		want := []string{"no id", "one and the same", "three", "after a call", "after one that was never announced"}
		got := start(turn.Wait).must(t)
		same(t, want, got.Messages)
		same(t, want, streamed)
		same(t, strings.Join(want, ""), got.Text)
		if unsafe.StringData(got.Messages[1]) != unsafe.StringData(got.Text[len(want[0]):]) {
			t.Error("Messages holds a copy of Text")
		}
	})
}

func TestManyTinyMessagesCountTowardTheLimit(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 1000}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		waiting := start(turn.Wait)
		for i := range 100 {
			p.update("s", "agent_message_chunk", fmt.Sprintf(`"messageId":"%d","content":"x"`, i))
		}
		p.end(prompt, acp.StopEndTurn)
		if got := waiting.must(t); !got.Truncated || len(got.Messages) > 50 || strings.Join(got.Messages, "") != got.Text {
			t.Errorf("got %+v, want it truncated", got)
		}
	})
}

func TestAToolCallThatGrowsPastTheLimitKeepsItsLatestFields(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 10_000}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		waiting := start(turn.Wait)
		large := `"` + strings.Repeat("x", 6000) + `"`
		p.update("s", "tool_call", `"toolCallId":"a","title":"Run","kind":"fetch","locations":[{"path":"/a"}],"rawInput":`+large)
		p.update("s", "tool_call_update", `"toolCallId":"a","rawOutput":`+large)
		p.end(prompt, acp.StopEndTurn)

		got := waiting.must(t)
		same(t, true, got.Truncated)
		same(t, []driver.ToolCall{{ToolCall: acp.ToolCall{
			ToolCallID: "a", Kind: acp.ToolOther, Status: acp.ToolPending, RawOutput: []byte(large),
		}}}, got.ToolCalls)
	})
}

func locations(n int) string {
	return `"locations":[` + strings.Repeat(`{"path":""},`, n-1) + `{"path":""}]`
}

func TestToolCallsCountByTheirMemory(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 100_000}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		waiting := start(turn.Wait)
		for i := range 7 { // 12 KB each on the wire, and 48 KB in memory
			p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":"%d","title":"",%s`, i, locations(1000)))
		}
		p.end(prompt, acp.StopEndTurn)
		if got := waiting.must(t); !got.Truncated || len(got.ToolCalls) > 2 {
			t.Errorf("kept %d calls with Truncated %v, want at most 2 and true", len(got.ToolCalls), got.Truncated)
		}
	})
}

func TestAnUpdateThatIsTooLargeToDecodeMarksTheResult(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.update("s", "tool_call", `"toolCallId":"a","title":"",`+locations(500_000))
		p.say("s", "on")
		p.end(prompt, acp.StopEndTurn)
		same(t, driver.Result{StopReason: acp.StopEndTurn, Text: "on", Messages: []string{"on"}, Truncated: true}, start(turn.Wait).must(t))
	})
}

func TestWaitingUpdatesCountByTheirMemory(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 100_000}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		p.prompt(t.Context(), s)
		for range 3 {
			p.update("s", "tool_call_update", `"toolCallId":"a",`+locations(1000))
		}
		wantErr(t, s.Err(), driver.ErrOverflow)
	})
}

func TestACharacterSplitOverTwoChunksIsJoined(t *testing.T) {
	const high, low = `\ud83d`, `\ude80`
	for name, test := range map[string]struct{ sent, want []string }{
		"a pair":                   {[]string{"a" + high, low + "b"}, []string{"a", "🚀b"}},
		"halves alone":             {[]string{high, "", low + high, low}, []string{"", "", "🚀", "🚀"}},
		"no second half":           {[]string{"a" + high, "b"}, []string{"a", "\uFFFDb"}},
		"no first half":            {[]string{"a", low + "b"}, []string{"a", "\uFFFDb"}},
		"a half ends the turn":     {[]string{"a" + high}, []string{"a", "\uFFFD"}},
		"no halves, only likeness": {[]string{`\ufffd\` + high, `\ud7ff` + high + low + `\ud7ff`}, []string{"\uFFFD" + high, "\ud7ff🚀\ud7ff"}},
	} {
		// After a run of like chunks, only their texts are parsed.
		for _, run := range []int{0, 20} {
			t.Run(fmt.Sprint(name, " after ", run), func(t *testing.T) {
				playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
					var hooked []string
					turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
						hooked = append(hooked, describe(n.Update))
					}}))
					for _, text := range append(make([]string, run), test.sent...) {
						p.update("s", "agent_message_chunk", `"content":{"type":"text","text":"`+text+`"}`)
					}
					p.end(prompt, acp.StopEndTurn)
					same(t, strings.Join(test.want, ""), start(turn.Wait).must(t).Text)
					same(t, test.want, drain(turn)[run:])
					same(t, test.want, hooked[run:])
				})
			})
		}
	}
}

func TestThoughtsAndTheReplyJoinTheirOwnHalves(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.update("s", "agent_message_chunk", `"content":["a",{"text":"\ud83d"},""]`)
		p.update("s", "agent_thought_chunk", `"content":"\ud83e"`)
		p.update("s", "agent_message_chunk", `"content":"\ude80"`)
		p.update("s", "agent_thought_chunk", `"content":"\udd14"`)
		p.end(prompt, acp.StopEndTurn)
		same(t, "a🚀", start(turn.Wait).must(t).Text)
		thought := slices.Collect(turn.Updates())[3].(*acp.AgentThoughtChunk)
		same(t, "🤔", acp.TextOf(thought.Content))
	})
}
