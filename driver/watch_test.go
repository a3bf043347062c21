package driver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

var watchable = driver.SessionConfig{WatchBytes: 1 << 20}

// watch collects the entries after a cursor, until the session ends.
func watch(ctx context.Context, s *driver.Session, after driver.Cursor) *pending[[]driver.Entry] {
	return start(func() (entries []driver.Entry, _ error) {
		for e, err := range s.Watch(ctx, after) {
			if err != nil {
				return entries, err
			}
			entries = append(entries, e)
		}
		return entries, nil
	})
}

// closeAndWatch ends the agent, and returns all of a session's entries.
func (p *puppet) closeAndWatch(s *driver.Session) []driver.Entry {
	p.t.Helper()
	same(p.t, nil, p.agent.Close())
	return watch(p.t.Context(), s, driver.Cursor{}).must(p.t)
}

func outline(entries []driver.Entry) (lines []string) {
	for _, e := range entries {
		line := fmt.Sprint(e.Cursor.Seq, " ", e.Kind)
		switch e.Kind {
		case driver.EntryTurnStart, driver.EntrySteer:
			line += " " + acp.TextOf(e.Content[0])
		case driver.EntryUpdate:
			line += " " + describe(e.Update)
		case driver.EntryToolCall, driver.EntryQuestion:
			line += fmt.Sprint(" ", e.ToolCall.ToolCallID, " ", e.ToolCall.Status, " ", e.ToolCall.Output)
		case driver.EntryAnswer:
			if line += fmt.Sprint(" ", e.Question); e.Option != nil {
				line += " " + string(e.Option.OptionID)
			}
		case driver.EntryTurnEnd:
			line += " " + string(e.Result.StopReason)
		case driver.EntryWarning:
			line += " " + string(e.Warning.Kind)
		case driver.EntryGap:
			line += fmt.Sprint(" ", e.Missed)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func fold(entries ...[]driver.Entry) *driver.Conversation {
	var c driver.Conversation
	for _, part := range entries {
		for _, e := range part {
			c.Add(e)
		}
	}
	return &c
}

// busyTurn plays a turn that has every kind of entry that a turn can.
func (p *puppet) busyTurn(s *driver.Session) {
	turn, prompt := p.prompt(p.t.Context(), s)
	p.say("s", "Let me ")
	p.update("s", "session_info_update", `"title":"Listing"`)
	p.say("s", "look.")
	p.update("s", "tool_call", `"toolCallId":"t","title":"List","kind":"execute","rawInput":{"command":"ls"}`)
	p.ask(0, "s", allKinds)
	same(p.t, "once", p.outcome())
	steering, steer := p.steer(p.t.Context(), turn)
	p.reply(steer, `{"outcome":"injected"}`)
	steering.must(p.t)
	p.update("s", "tool_call_update", `"toolCallId":"t","status":"completed","rawOutput":"go.mod"`)
	p.update("s", "usage_update", `"used":"much"`)
	p.say("s", "Done.")
	p.end(prompt, acp.StopEndTurn)
	start(turn.Wait).must(p.t)
}

func TestEveryWatcherGetsTheWholeSequenceFromItsCursor(t *testing.T) {
	playBoth(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
		var asked driver.Cursor
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: func(_ context.Context, r driver.PermissionRequest) (driver.Decision, error) {
			asked = r.Cursor
			return driver.Allow(), nil
		}})
		first, second := watch(t.Context(), s, driver.Cursor{}), watch(t.Context(), s, driver.Cursor{})
		p.busyTurn(s)
		late, byNumber := watch(t.Context(), s, asked), watch(t.Context(), s, driver.Cursor{Seq: 3})
		all := p.closeAndWatch(s)
		want := []string{
			"1 turn_start go", "2 update Let me", "3 update session_info_update", "4 update look.",
			"5 update tool_call", "6 tool_call t pending", "7 question t pending", "8 answer 7 once", "9 steer left",
			"10 update tool_call_update", "11 tool_call t completed go.mod", "12 warning undecoded", "13 update usage_update",
			"14 update Done.", "15 turn_end end_turn", "16 session_end",
		}
		same(t, want, outline(all))
		same(t, want, outline(first.must(t)))
		same(t, want, outline(second.must(t)))
		same(t, want[7:], outline(late.must(t)))
		same(t, want[3:], outline(byNumber.must(t)))
		same(t, all[6].Cursor, asked)
		same(t, "", all[15].Error)

		want = []string{
			"1 turn_start go", "2 update Let me look.", "5 tool_call t completed go.mod", "7 question t pending", "8 answer 7 once",
			"9 steer left", "12 warning undecoded", "13 update usage_update", "14 update Done.", "15 turn_end end_turn", "16 session_end",
		}
		c := fold(all[:7], all) // what comes twice counts once
		same(t, want, outline(c.Entries))
		same(t, "Listing", c.State.Title)
		same(t, []bool{true, true, false}, []bool{fold(all[:1]).Running, fold(all[:12]).Running, fold(all[:15]).Running})
		same(t, []string{"7 question t pending"}, outline(fold(all[:7]).Pending))
		same(t, 0, len(c.Pending))
		same(t, []string{"1 turn_start go", "13 gap 12", "14 update Done."}, outline(fold(all[:1], all[13:14]).Entries))

		data, err := json.Marshal(all)
		same(t, nil, err)
		var stored []driver.Entry
		same(t, nil, json.Unmarshal(data, &stored))
		same(t, want, outline(fold(stored).Entries))
		again, err := json.Marshal(stored)
		same(t, nil, err)
		same(t, string(data), string(again))
	})
}

func TestASlowWatcherHoldsUpNobodyAndIsToldOfTheGap(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		approve, resume := make(chan struct{}), make(chan struct{})
		s := p.session("s", driver.SessionConfig{WatchBytes: 8 << 10, Permission: func(context.Context, driver.PermissionRequest) (driver.Decision, error) {
			<-approve
			return driver.Allow(), nil
		}})
		quick := watch(t.Context(), s, driver.Cursor{})
		var c driver.Conversation
		var missed, got int64
		slow := begin(func() error {
			for e := range s.Watch(t.Context(), driver.Cursor{}) {
				<-resume
				if c.Add(e); e.Kind == driver.EntryGap {
					missed += e.Missed
				} else {
					got++
				}
			}
			return nil
		})
		_, prompt := p.prompt(t.Context(), s)
		p.ask(0, "s", allKinds)
		for range 200 {
			p.say("s", "x")
		}
		close(resume)
		synctest.Wait()
		if missed < 150 || missed+got != 202 {
			t.Errorf("the slow watcher got %d entries and was told of %d more, want 202 with few kept", got, missed)
		}
		same(t, []string{"2 question t pending"}, outline(c.Pending)) // though it fell in the gap
		close(approve)
		same(t, "once", p.outcome())
		p.end(prompt, acp.StopEndTurn)
		p.closeAndWatch(s)
		slow.must(t)
		same(t, 0, len(c.Pending))
		same(t, 205, len(quick.must(t)))
	})
}

func TestAWatchedSessionsMemoryIsBounded(t *testing.T) {
	liveHeap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	s := renderedSession(t, watchable)
	before := liveHeap()
	for range 30 {
		_, err := s.Run(t.Context(), driver.Text("Go on."))
		same(t, nil, err)
	}
	if grown, limit := liveHeap()-before, int64(watchable.WatchBytes)*5/4; grown > limit {
		t.Errorf("the heap grew by %d bytes, want at most %d", grown, limit)
	}
}

func TestACursorFromBeforeARestartIsNeverMistaken(t *testing.T) {
	var before []driver.Entry
	playBoth(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: driver.AllowAll()})
		p.busyTurn(s)
		before = p.closeAndWatch(s)
	})
	for method, want := range map[string][]string{
		acp.MethodSessionResume: {"1 turn_start go", "2 update Let me look.", "5 tool_call t pending", "7 question t pending", "0 restart", "2 session_end"},
		acp.MethodSessionLoad:   {"2 update Let me look.", "3 session_end"},
	} {
		playBoth(t, `"agentCapabilities":{"loadSession":true,"sessionCapabilities":{"resume":{}}}`, driver.Options{}, func(t *testing.T, p *puppet) {
			open := p.agent.ResumeSession
			if method == acp.MethodSessionLoad {
				open = p.agent.LoadSession
			}
			opening := start(func() (*driver.Session, error) { return open(t.Context(), "s", watchable) })
			request := p.expect(method)
			p.update("s", "session_info_update", `"title":"Again"`)
			if method == acp.MethodSessionLoad {
				p.say("s", "Let me look.")
			}
			p.reply(request, `{}`)
			s := opening.must(t)
			all := p.closeAndWatch(s)
			for _, cursor := range []driver.Cursor{before[0].Cursor, before[6].Cursor, {Seq: 99}, {Seq: -1}} {
				after := watch(t.Context(), s, cursor).must(t)
				same(t, append([]string{"0 restart"}, outline(all)...), outline(after))
				same(t, want, outline(fold(before[:7], after).Entries))
			}
			c := fold(before[:7], all[:1]) // as from a file, which has no EntryRestart
			same(t, driver.EntryRestart, c.Entries[4].Kind)
			same(t, false, c.Running || len(c.Pending) > 0)
		})
	}
}

func TestEveryQuestionIsAnsweredEvenIfItsPolicyIsStuck(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		stuck := make(chan struct{})
		defer close(stuck)
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: func(context.Context, driver.PermissionRequest) (driver.Decision, error) {
			<-stuck
			return driver.Allow(), nil
		}})
		all := watch(t.Context(), s, driver.Cursor{})
		turn, prompt := p.prompt(t.Context(), s)
		p.ask(0, "s", allKinds)
		turn.Cancel()
		synctest.Wait()
		p.say("s", "a")
		p.ask(1, "s", allKinds) // which is declined at once
		p.say("s", "b")
		p.end(prompt, acp.StopCancelled)
		p.hangUp()
		entries := all.must(t)
		same(t, []string{
			"1 turn_start go", "2 question t pending", "3 answer 2", "4 update a", "5 question t pending", "6 answer 5", "7 update b",
			"8 turn_end cancelled", "9 session_end",
		}, outline(entries))
		same(t, true, strings.Contains(entries[8].Error, "disconnected"))
		same(t, true, fold(entries).Entries[1].ToolCall.Cancelled)
	})
}

func TestEntriesHoldNoSecret(t *testing.T) {
	const secret = `sk-"hunter2"`
	playBoth(t, steers, driver.Options{Secrets: []string{secret}}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: driver.AllowAll()})
		block := &acp.TextContent{Text: "Use " + secret}
		turn, err := s.Prompt(t.Context(), block)
		same(t, nil, err)
		prompt := p.expect(acp.MethodSessionPrompt)
		for _, piece := range []string{"It is s", `k-"hun`, `ter2", ye`, "s"} {
			p.say("s", piece)
			p.update("s", "usage_update", `"used":1,"size":2`)
		}
		p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":"t","title":"Run","kind":"execute","rawInput":{"command":%q}`, "echo "+secret))
		p.ask(0, "s", allKinds)
		p.outcome()
		p.update("s", "agent_message_chunk", fmt.Sprintf(`"content":{"type":"text","text":"Thanks"},"_meta":{"k":%q}`, secret))
		p.end(prompt, acp.StopEndTurn)
		same(t, "It is "+secret+", yesThanks", start(turn.Wait).must(t).Text)
		c := fold(p.closeAndWatch(s))
		same(t, []string{"1 turn_start Use [redacted]", "2 update It is [redacted], yes"}, outline(c.Entries[:2]))
		same(t, "echo [redacted]", c.Entries[2].ToolCall.Command)
		same(t, "Thanks", describe(c.Entries[5].Update))
		if data, err := json.Marshal(c); err != nil || strings.Contains(string(data), "hunter") {
			t.Errorf("the entries are %s, %v", data, err)
		}
	})
}

func TestAnEntryThatCannotBeRedactedBecomesAWarning(t *testing.T) {
	playBoth(t, nothing, driver.Options{Secrets: []string{"update"}}, func(t *testing.T, p *puppet) {
		s := p.session("s", watchable)
		p.update("s", "session_info_update", `"title":"An update"`)
		same(t, []string{"1 warning undecoded", "2 session_end"}, outline(p.closeAndWatch(s)))
	})
}

func TestAnEntryKeepsThePromptAsItWasSent(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s, block := p.session("s", watchable), &acp.TextContent{Text: "first"}
		_, err := s.Prompt(t.Context(), block)
		same(t, nil, err)
		block.Text = "second"
		p.end(p.expect(acp.MethodSessionPrompt), acp.StopEndTurn)
		same(t, "1 turn_start first", outline(p.closeAndWatch(s))[0])
	})
}

func TestWatchSaysWhyItEndsEarly(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		err := watch(t.Context(), p.session("plain", driver.SessionConfig{}), driver.Cursor{}).fails(t)
		same(t, true, strings.Contains(err.Error(), "WatchBytes"))
		ctx, cancel := context.WithCancel(t.Context())
		watching := watch(ctx, p.session("s", watchable), driver.Cursor{})
		synctest.Wait()
		cancel()
		_ = watching.fails(t, context.Canceled)
	})
}

func TestTwoLoopsOverUpdatesShareThemAndAreWarned(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		loop := func() ([]string, error) { return drain(turn), nil }
		first := start(loop)
		p.say("s", "a")
		same(t, false, strings.Contains(p.logged(), "Session.Watch"))
		second := start(loop)
		p.say("s", "b")
		p.end(prompt, acp.StopEndTurn)
		same(t, []string{"a", "b"}, append(first.must(t), second.must(t)...))
		same(t, true, strings.Contains(p.logged(), "Session.Watch"))
	})
}

func TestAWatcherAnswersOnlyTheQuestionThatItSaw(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		reached := make(chan driver.Decision)
		earlier := func(context.Context, driver.PermissionRequest) (driver.Decision, error) { return <-reached, nil }
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: driver.FirstOf(earlier, driver.AskWatchers())})
		answer := func(c driver.Cursor) *pending[struct{}] {
			return begin(func() error { return s.Answer(t.Context(), c, driver.Allow()) })
		}
		p.ask(0, "s", allKinds)
		var question driver.Cursor
		for e := range s.Watch(t.Context(), question) {
			question = e.Cursor
			break
		}
		_ = answer(driver.Cursor{Stream: "EARLIER", Seq: question.Seq}).fails(t)
		_ = answer(driver.Cursor{Seq: question.Seq}).fails(t)
		for _, bad := range []driver.Decision{{}, {Kind: "allow"}, {Kind: acp.AllowOnce, OptionID: "no"}} {
			_ = begin(func() error { return s.Answer(t.Context(), question, bad) }).fails(t)
		}
		early := answer(question) // before AskWatchers has its turn
		p.expectSilence()
		reached <- driver.Decision{}
		early.must(t)
		same(t, "once", p.outcome())
		_ = answer(question).fails(t)

		p.ask(1, "s", allKinds)
		question.Seq += 2
		overruled := answer(question)
		p.expectSilence()
		reached <- driver.Reject()
		same(t, "no", p.outcome())
		_ = overruled.fails(t)

		p.session("plain", driver.SessionConfig{Permission: driver.AskWatchers()})
		p.ask(2, "plain", allKinds)
		same(t, "no", p.outcome())
		same(t, true, strings.Contains(p.logged(), "WatchBytes"))
	})
}
