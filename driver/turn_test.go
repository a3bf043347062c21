package driver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestWireOrderDecidesWhatBelongsToATurn(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		var d diary
		opening := p.open(driver.SessionConfig{OnUpdate: d.note})
		request := p.expect(acp.MethodSessionNew)
		p.say("s", "early")
		chunk := `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}}}}`
		// One line, so that no other goroutine runs between answer and update.
		p.raw(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"sessionId":"s"}}`+chunk, request.ID, "idle"))
		turn, prompt := p.prompt(t.Context(), opening.must(t))
		p.say("s", "a")
		p.raw(fmt.Sprintf(chunk+`{"jsonrpc":"2.0","id":%s,"result":{"stopReason":"end_turn"}}`+chunk, "b", prompt.ID, "late"))

		same(t, driver.Result{StopReason: acp.StopEndTurn, Text: "ab", Messages: []string{"ab"}}, start(turn.Wait).must(t))
		same(t, []string{"a", "b"}, drain(turn))
		same(t, []string{"early", "idle", "a in turn", "b in turn", "late"}, d.read())
	})
}

func TestResultMergesToolCallsAndSurvivesJSON(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.update("s", "agent_thought_chunk", `"content":{"type":"text","text":"hm"}`)
		p.update("s", "tool_call", `"toolCallId":"a","title":"Read","kind":"read","rawInput":{"n":1}`)
		p.update("s", "tool_call", `"toolCallId":"b","title":"Run"`)
		p.update("s", "tool_call_update", `"toolCallId":"a","status":"completed"`)
		turn.Cancel()
		p.update("s", "tool_call_update", `"toolCallId":"b","status":"completed"`)
		p.reply(prompt, `{"stopReason":"end_turn","usage":{"totalTokens":3,"inputTokens":1,"outputTokens":2}}`)

		want := driver.Result{
			StopReason: acp.StopEndTurn, Cancelled: true, Usage: &acp.Usage{TotalTokens: 3, InputTokens: 1, OutputTokens: 2},
			ToolCalls: []driver.ToolCall{
				{ToolCall: acp.ToolCall{ToolCallID: "a", Title: "Read", Kind: acp.ToolRead, Status: acp.ToolCompleted, RawInput: json.RawMessage(`{"n":1}`)}},
				{ToolCall: acp.ToolCall{ToolCallID: "b", Title: "Run", Kind: acp.ToolOther, Status: acp.ToolCompleted}, Cancelled: true},
			},
		}
		got := start(turn.Wait).must(t)
		same(t, want, got)
		same(t, false, got.Completed())
		var again driver.Result
		data, _ := json.Marshal(got)
		if err := json.Unmarshal(data, &again); err != nil {
			t.Fatal(err)
		}
		same(t, want, again)
	})
}

func TestTurnWithNoContentIsMarkedEmpty(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.update("s", "usage_update", `"used":1,"size":2`)
		p.end(prompt, acp.StopEndTurn)
		same(t, driver.Result{StopReason: acp.StopEndTurn, Empty: true}, start(turn.Wait).must(t))
	})
}

func TestErrorComesWithPartialWorkAndFreesTheSession(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		turn, prompt := p.prompt(t.Context(), s)
		_, err := s.Prompt(t.Context(), driver.Text("again"))
		wantErr(t, err, driver.ErrBusy)
		p.say("s", "half")
		p.refuse(prompt, acp.CodeInternal)
		result, err := turn.Wait()
		wantErr(t, err, acp.ErrInternal)
		same(t, "half", result.Text)

		turn, prompt = p.prompt(t.Context(), s)
		p.reply(prompt, `{}`)
		_ = start(turn.Wait).fails(t, driver.ErrProtocol)
	})
}

func TestSecondLoopGoesOnWhereTheFirstBrokeOff(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.say("s", "a")
		p.say("s", "b")
		for range turn.Updates() {
			break
		}
		p.expectSilence()
		p.end(prompt, acp.StopEndTurn)
		same(t, []string{"b"}, drain(turn))
	})
}

func TestSettleKeepsLateTextInItsTurn(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{Settle: time.Second})
		turn, prompt := p.prompt(t.Context(), s)
		p.end(prompt, acp.StopEndTurn)
		began := time.Now()
		for _, text := range []string{"o", "k"} {
			time.Sleep(900 * time.Millisecond)
			p.say("s", text)
		}
		result, err := turn.Wait()
		same(t, driver.Result{StopReason: acp.StopEndTurn, Text: "ok", Messages: []string{"ok"}}, result)
		if took := time.Since(began); err != nil || took != 2800*time.Millisecond {
			t.Errorf("ended after %v with %v", took, err)
		}

		turn, prompt = p.prompt(t.Context(), s)
		p.end(prompt, acp.StopEndTurn)
		p.hangUp()
		same(t, true, start(turn.Wait).must(t).Completed())
	})
}

func TestSlowConsumerHoldsUpNoOtherSession(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		var seen, sent []string
		slow := p.session("slow", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
			time.Sleep(time.Millisecond)
			seen = append(seen, describe(n.Update))
		}})
		quick := p.session("quick", driver.SessionConfig{})
		slowTurn, slowPrompt := p.prompt(t.Context(), slow)
		quickTurn, quickPrompt := p.prompt(t.Context(), quick)
		for i := range 2000 {
			sent = append(sent, fmt.Sprint(i))
			p.say("slow", sent[i])
		}
		p.end(slowPrompt, acp.StopEndTurn)
		p.end(quickPrompt, acp.StopEndTurn)
		start(quickTurn.Wait).must(t)
		if _, err := slowTurn.Wait(); err != nil {
			t.Fatal(err)
		}
		same(t, sent, seen)
	})
}

func TestOverflowFailsOnlyItsSession(t *testing.T) {
	for _, consumer := range []string{"OnUpdate", "the turn's updates"} {
		t.Run(consumer, func(t *testing.T) {
			playBoth(t, nothing, driver.Options{MaxQueueBytes: 2000}, func(t *testing.T, p *puppet) {
				var cfg driver.SessionConfig
				stuck := make(chan struct{})
				defer close(stuck)
				if consumer == "OnUpdate" {
					cfg.OnUpdate = func(driver.SessionUpdate) { <-stuck }
				}
				s, other := p.session("s", cfg), p.session("other", driver.SessionConfig{})
				turn, _ := p.prompt(t.Context(), s)
				if consumer == "OnUpdate" {
					go drain(turn)
				}
				for range 30 {
					p.say("s", "x")
				}
				p.expect(acp.MethodSessionCancel)
				if err := start(turn.Wait).fails(t, driver.ErrOverflow); !strings.Contains(err.Error(), consumer) {
					t.Errorf("error %q does not name the consumer", err)
				}
				wantErr(t, s.Err(), driver.ErrOverflow)

				turn, prompt := p.prompt(t.Context(), other)
				p.end(prompt, acp.StopEndTurn)
				start(turn.Wait).must(t)
			})
		})
	}
}

func TestWaitAloneTakesATurnOfAnyLengthInBoundedMemory(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 2000}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		waiting := start(turn.Wait)
		for i := range 100 {
			p.say("s", strings.Repeat("x", 100))
			p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":"%d","title":""`, i))
		}
		p.end(prompt, acp.StopEndTurn)
		r := waiting.must(t)
		if n := len(r.ToolCalls); !r.Truncated || len(r.Text) != 2000 || n > 4 || r.ToolCalls[n-1].ToolCallID != "99" {
			t.Errorf("truncated %v, %d bytes of text, %d tool calls", r.Truncated, len(r.Text), n)
		}
	})
}

func TestAnyMethodMayBeCalledFromAHook(t *testing.T) {
	play(t, nothing, driver.Options{OnEvent: func(driver.Event) {}}, func(t *testing.T, p *puppet) {
		finished := make(chan struct{})
		s := p.session("s", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
			if describe(n.Update) != "first" {
				return
			}
			defer close(finished)
			if _, err := n.Turn.Wait(); err != nil {
				t.Error(err)
			}
			began := time.Now()
			defer func() { same(t, 0, time.Since(began)) }() // only the first wait takes a CancelGrace
			if r, err := n.Session.Run(context.Background(), driver.Text("nested")); err != nil || r.Text != "second" {
				t.Errorf("the nested turn gave %q, %v", r.Text, err)
			}
			if err := n.Session.Agent().Close(); err != nil {
				t.Error(err)
			}
		}})
		_, prompt := p.prompt(t.Context(), s)
		p.say("s", "first")
		p.end(prompt, acp.StopEndTurn)
		time.Sleep(5 * time.Second)
		prompt = p.expect(acp.MethodSessionPrompt)
		p.say("s", "second")
		p.end(prompt, acp.StopEndTurn)
		time.Sleep(time.Minute)
		same(t, true, isClosed(finished))
		same(t, true, isClosed(s.Done()))
	})
}

func TestPanicInOnUpdateFailsTheSessionAlone(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { panic("boom") }})
		turn, _ := p.prompt(t.Context(), s)
		p.say("s", "x")
		if err := start(turn.Wait).fails(t); !strings.Contains(err.Error(), "panicked: boom") || p.agent.Err() != nil {
			t.Errorf("the turn failed with %v, the agent with %v", err, p.agent.Err())
		}
		same(t, true, isClosed(s.Done()))
	})
}

func TestLateUpdateOpensNoFinishedCall(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{IdleTimeout: time.Minute, ToolTimeout: -1})
		_, prompt := p.prompt(t.Context(), s)
		p.update("s", "tool_call", `"toolCallId":"a","title":"ls","kind":"execute","status":"completed"`)
		p.end(prompt, acp.StopEndTurn)
		next, _ := p.prompt(t.Context(), s)
		p.update("s", "tool_call_update", `"toolCallId":"a","rawOutput":"late"`)
		time.Sleep(time.Hour)
		if !isClosed(next.Done()) {
			t.Error("a finished call counts as open, and the idle clock is off")
		}
	})
}

func TestNewCallInheritsNothingFromAnEarlierTurn(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolRead)})
		turn, prompt := p.prompt(t.Context(), s)
		p.update("s", "tool_call", `"toolCallId":"t","title":"read","kind":"read"`)
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		p.end(prompt, acp.StopCancelled)
		next, prompt := p.prompt(t.Context(), s)
		p.update("s", "tool_call", `"toolCallId":"t","title":"something else"`)
		p.ask(0, "s", allKinds)
		same(t, "no", p.outcome())
		p.end(prompt, acp.StopEndTurn)
		result, _ := next.Wait()
		same(t, false, result.ToolCalls[0].Cancelled)
	})
}

func TestRunEndsWhenItsAgentIsClosedThoughOnUpdateIsStuck(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		stuck := make(chan struct{})
		defer close(stuck)
		s := p.session("s", driver.SessionConfig{Timeout: time.Minute, OnUpdate: func(driver.SessionUpdate) { <-stuck }})
		run := start(func() (driver.Result, error) { return s.Run(context.Background(), driver.Text("go")) })
		p.expect(acp.MethodSessionPrompt)
		p.say("s", "x")
		time.Sleep(time.Hour)
		_ = p.agent.Close()
		time.Sleep(time.Hour)
		_ = run.fails(t, context.DeadlineExceeded)
	})
}

func TestPanicInOnUpdateFailsItsTurnHoweverLate(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { time.Sleep(time.Millisecond); panic("lost") }})
		turn, prompt := p.prompt(t.Context(), s)
		p.say("s", "x")
		p.end(prompt, acp.StopEndTurn)
		if _, err := turn.Wait(); err == nil {
			t.Errorf("Wait succeeded, and the session says: %v", s.Err())
		}
	})
}
