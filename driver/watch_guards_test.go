package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

var askWatchers = driver.SessionConfig{WatchBytes: 1 << 20, Permission: driver.AskWatchers()}

// kept returns the entries that a watcher who joins now gets at once.
func kept(t *testing.T, s *driver.Session) []driver.Entry {
	ctx, cancel := context.WithCancel(t.Context())
	watching := watch(ctx, s, driver.Cursor{})
	synctest.Wait()
	cancel()
	entries, _ := watching.now(t)
	return entries
}

func TestAWatcherGetsNoEntryAfterItsContextEnds(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", watchable)
		p.say("s", "a")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		entries, err := watch(ctx, s, driver.Cursor{}).now(t)
		wantErr(t, err, context.Canceled)
		same(t, 0, len(entries))
	})
}

func TestEveryKindOfEntryCountsByItsSize(t *testing.T) {
	large := strings.Repeat("x", 20<<10)
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		for id, send := range map[string]func(){
			"text":  func() { p.say("text", large) },
			"other": func() { p.update("other", "session_info_update", fmt.Sprintf(`"title":%q`, large)) },
		} {
			s := p.session(id, driver.SessionConfig{WatchBytes: 16 << 10, Permission: driver.AskWatchers()})
			send()
			p.ask(len(id), id, allKinds)
			entries := kept(t, s)
			same(t, []string{"1 gap 1", "2 question t pending"}, outline(entries))
			same(t, 0, len(entries[0].Pending)) // the question follows the gap, and must not come twice
		}
	})
}

func TestAskingAndAnsweringWatchersEndWithTheirContexts(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		_, err := driver.AskWatchers()(t.Context(), driver.PermissionRequest{})
		wantErr(t, err)
		wantErr(t, p.session("plain", driver.SessionConfig{}).Answer(t.Context(), driver.Cursor{}, driver.Allow()))

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: func(_ context.Context, r driver.PermissionRequest) (driver.Decision, error) {
			_, askErr := driver.AskWatchers()(ended, r)
			if errors.Is(askErr, context.Canceled) && errors.Is(r.Session.Answer(ended, r.Cursor, driver.Allow()), context.Canceled) {
				return driver.Allow(), nil
			}
			return driver.Reject(), nil
		}})
		p.ask(0, "s", allKinds)
		same(t, "once", p.outcome())
	})
}

func TestAQuestionThatWatchersCannotSeeIsRefused(t *testing.T) {
	play(t, nothing, driver.Options{Secrets: []string{"toolCall"}}, func(t *testing.T, p *puppet) {
		p.session("s", askWatchers)
		p.ask(0, "s", `[{"optionId":"no","name":"Skip this toolCall","kind":"reject_once"}]`)
		same(t, "no", p.outcome())
		same(t, true, strings.Contains(p.logged(), "could not be redacted"))
	})
}

func TestAnOpenQuestionIsAnsweredBeforeTheEndEntry(t *testing.T) {
	for _, inTurn := range []bool{true, false} {
		play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
			s, want := p.session("s", askWatchers), []string{"1 question t pending", "2 answer 1", "3 session_end"}
			if inTurn {
				p.prompt(t.Context(), s)
				want = []string{"1 turn_start go", "2 question t pending", "3 answer 2", "4 turn_end", "5 session_end"}
			}
			p.ask(0, "s", allKinds)
			p.hangUp()
			same(t, want, outline(kept(t, s)))
		})
	}
}

func TestTheEndEntryOfATurnRepeatsNothing(t *testing.T) {
	play(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20, Permission: driver.AllowAll()})
		p.busyTurn(s)
		p.say("s", "Later.")
		entries := kept(t, s)
		end, later := entries[len(entries)-2], entries[len(entries)-1]
		same(t, 0, len(end.Result.Text)+len(end.Result.Messages)+len(end.Result.ToolCalls))
		same(t, []int64{1, 0}, []int64{end.Turn, later.Turn})
		messages := outline(fold(entries).Entries)
		same(t, []string{"14 update Done.", "15 turn_end end_turn", "16 update Later."}, messages[len(messages)-3:])
	})
}

// The end of a chunk that may begin a secret is held back.
func TestAnEntryOfHeldTextComesBeforeWhatEndsItsMessage(t *testing.T) {
	for want, next := range map[string]func(*puppet, *driver.Turn){
		"question t pending": func(p *puppet, _ *driver.Turn) { p.ask(0, "s", allKinds) },
		"update tool_call":   func(p *puppet, _ *driver.Turn) { p.update("s", "tool_call", `"toolCallId":"t","title":"T"`) },
		"update agent_thought_chunk": func(p *puppet, _ *driver.Turn) {
			p.update("s", "agent_thought_chunk", `"content":{"type":"text","text":"Hm."}`)
		},
		"steer left": func(p *puppet, turn *driver.Turn) {
			_, steer := p.steer(p.t.Context(), turn)
			p.reply(steer, `{"outcome":"injected"}`)
		},
	} {
		play(t, steers, driver.Options{Secrets: []string{"sk-hunter2"}}, func(t *testing.T, p *puppet) {
			s := p.session("s", askWatchers)
			p.say("s", "Idle.")
			turn, _ := p.prompt(t.Context(), s)
			p.say("s", "Oh yes")
			next(p, turn)
			same(t, []string{"1 update Idle.", "2 turn_start go", "3 update Oh ye", "4 update s", "5 " + want}, outline(kept(t, s))[:5])
		})
	}
}

func TestASecretThatIsSplitOutsideATurnIsRedacted(t *testing.T) {
	play(t, `"agentCapabilities":{"loadSession":true}`, driver.Options{Secrets: []string{"sk-hunter2"}}, func(t *testing.T, p *puppet) {
		loading := start(func() (*driver.Session, error) { return p.agent.LoadSession(t.Context(), "s", watchable) })
		load := p.expect(acp.MethodSessionLoad)
		p.say("s", "Old sk-hun")
		p.say("s", "ter2 yes")
		p.reply(load, `{}`)
		s := loading.must(t)
		same(t, []string{"1 update Old [redacted] yes"}, outline(fold(kept(t, s)).Entries))

		for _, piece := range []string{"New sk-", "hun", "ter2 yes"} {
			p.say("s", piece)
			<-time.After(4 * time.Second)
		}
		<-time.After(2 * time.Second)
		same(t, "New [redacted] yes", describe(fold(kept(t, s)).Entries[1].Update))

		p.say("s", ", yes")
		p.prompt(t.Context(), s)
		p.say("s", "Now sk-hun")
		<-time.After(time.Minute)
		p.say("s", "ter2")
		want := []string{"1 update Old [redacted] yes", "4 update New [redacted] yes, yes", "10 turn_start go", "11 update Now [redacted]"}
		same(t, want, outline(fold(kept(t, s)).Entries))
	})
}

func TestReplayedTextThatIsHeldBackJoinsNoLaterMessage(t *testing.T) {
	play(t, `"agentCapabilities":{"loadSession":true}`, driver.Options{Secrets: []string{"sk-hunter2"}}, func(t *testing.T, p *puppet) {
		loading := start(func() (*driver.Session, error) { return p.agent.LoadSession(t.Context(), "s", watchable) })
		load := p.expect(acp.MethodSessionLoad)
		p.say("s", "Old yes")
		p.raw(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{}}`, load.ID)) // with no wait, so that the chunk can overtake LoadSession
		p.say("s", "New.")
		same(t, []string{"1 update Old yes", "3 update New."}, outline(fold(kept(t, loading.must(t))).Entries))
	})
}

func TestAWatchedTurnNeedsNoWait(t *testing.T) {
	play(t, nothing, driver.Options{MaxQueueBytes: 64 << 10}, func(t *testing.T, p *puppet) {
		s := p.session("s", watchable)
		turn, prompt := p.prompt(t.Context(), s)
		for range 100 {
			p.say("s", strings.Repeat("x", 1<<10))
		}
		p.end(prompt, acp.StopEndTurn)
		entries := kept(t, s)
		same(t, []string{"102 turn_end end_turn"}, outline(entries[len(entries)-1:]))
		same(t, nil, s.Err())

		same(t, 0, len(slices.Collect(turn.Updates())))
		same(t, true, strings.Contains(p.logged(), "began too late"))
	})
}

func TestNoEntryHoldsASecretWhereverItStands(t *testing.T) {
	const secret = "sk-hunter2"
	play(t, steers, driver.Options{Secrets: []string{secret}, Features: driver.Features{Subagents: true}}, func(t *testing.T, p *puppet) {
		s := p.session("s", watchable)
		turn, _ := p.prompt(t.Context(), s)
		p.update("s", "subagent_update", `"sessionId":"child"`)
		p.update("s", "agent_message_chunk", `"messageId":"m","content":{"type":"text","text":"It is sk-hun"}`)
		p.say("child", "Aside.")
		block := &acp.TextContent{Text: "left"}
		steering := begin(func() error { return turn.Steer(t.Context(), block) })
		steer := p.expect("_session/steering")
		block.Text = "changed"
		p.reply(steer, `{"outcome":"injected"}`)
		steering.must(t)
		p.update("s", "agent_message_chunk", `"messageId":"m","content":{"type":"text","text":"ter2."}`)
		p.update("child", "agent_message_chunk", `"content":{"type":"text","text":"!","_meta":{"k":"sk-hunt\u0065r2"}}`)
		p.update("child", "session_info_update", `"title":"The child's"`)
		entries := kept(t, s)
		c := fold(entries)
		same(t, []string{"1 turn_start go", "3 update It is [redacted].", "4 update Aside.!", "5 steer left"}, outline(c.Entries[:4]))
		same(t, "child", c.Entries[2].Subagent)
		same(t, "", c.State.Title)
		if data, err := json.Marshal(entries); err != nil || strings.Contains(string(data), "hunt") {
			t.Errorf("the entries are %s, %v", data, err)
		}
	})
}

func TestEntriesOfWarningsAndOfAFailureHoldNoSecret(t *testing.T) {
	const secret = "sk-hunter2"
	play(t, nothing, driver.Options{Secrets: []string{secret}}, func(t *testing.T, p *puppet) {
		s := p.sessionWith(`{"sessionId":"s","modes":{"currentModeId":"ask","availableModes":[{"id":"ask","name":""}]}}`,
			driver.SessionConfig{WatchBytes: 1 << 20, Permission: driver.AskWatchers(), OnUpdate: func(driver.SessionUpdate) { panic(secret) }})
		choosing := begin(func() error { return s.SetMode(t.Context(), "ask") })
		p.answer(acp.MethodSessionSetMode, `{}`)
		choosing.must(t)
		p.ask(0, "s", allKinds) // which the failure must close
		p.update("s", "current_mode_update", `"currentModeId":"`+secret+`"`)
		entries := kept(t, s)
		same(t, []string{"1 question t pending", "2 update current_mode_update", "3 warning setting_changed", "4 answer 1", "5 session_end"}, outline(entries))
		for _, text := range []string{entries[2].Warning.Detail, entries[4].Error} {
			if !strings.Contains(text, "[redacted]") || strings.Contains(text, secret) {
				t.Errorf("an entry says %q", text)
			}
		}
	})
}

func TestAConversationFoldsAcrossGapsTurnsAndReplays(t *testing.T) {
	at := func(stream string, seq int64, e driver.Entry) driver.Entry {
		e.Cursor = driver.Cursor{Stream: stream, Seq: seq}
		return e
	}
	update := func(u acp.Update, replayed bool) driver.Entry {
		return driver.Entry{Kind: driver.EntryUpdate, Update: u, Replayed: replayed}
	}
	say := func(text string, replayed bool) driver.Entry {
		return update(&acp.AgentMessageChunk{Content: driver.Text(text)}, replayed)
	}
	call := &acp.ToolCall{ToolCallID: "t", Status: acp.ToolPending}
	announce := update(call, false)
	done, err := acp.UnmarshalUpdate([]byte(`{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed"}`))
	same(t, nil, err)

	question := driver.Entry{Kind: driver.EntryQuestion, ToolCall: &driver.ToolCall{ToolCall: *call}}
	c := fold([]driver.Entry{at("A", 1, question), at("A", 2, say("a", false)), at("A", 4, say("b", false))})
	same(t, []string{"2 update a", "3 gap 1", "4 update b"}, outline(c.Entries[2:]))
	same(t, []string{"1 question t pending"}, outline(c.Pending))

	end := driver.Entry{Kind: driver.EntryTurnEnd, Result: &driver.Result{}}
	c = fold([]driver.Entry{at("A", 1, announce), at("A", 2, end), at("A", 3, update(done, false))})
	same(t, []string{"1 tool_call t completed", "2 turn_end"}, outline(c.Entries))

	c = fold([]driver.Entry{
		at("A", 1, say("old", false)),
		at("B", 1, announce), at("B", 2, say("old", true)), at("B", 3, say("new", false)), at("B", 4, update(done, false)),
	})
	same(t, []string{"1 tool_call t completed", "2 update old", "3 update new"}, outline(c.Entries))
}
