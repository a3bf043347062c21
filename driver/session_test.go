package driver_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func (p *puppet) reopen(cfg driver.SessionConfig) *pending[*driver.Session] {
	return start(func() (*driver.Session, error) { return p.agent.ReopenSession(p.t.Context(), "s", cfg) })
}

func TestOpeningSendsTheWholeConfig(t *testing.T) {
	play(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		cfg := driver.SessionConfig{
			Dir: "/w", AdditionalDirs: []string{"/x"}, Meta: []byte(`{"k":1}`),
			MCPServers:   []acp.MCPServer{&acp.MCPServerStdio{Name: "a", Command: "/a"}, &acp.MCPServerHTTP{Name: "b", URL: "u"}},
			SystemPrompt: &acp.SystemPrompt{Mode: acp.SystemPromptOverride, Content: []acp.ContentBlock{driver.Text("be brief")}},
		}
		const want = `"cwd":"/w","additionalDirectories":["/x"],"_meta":{"k":1},
			"mcpServers":[{"name":"a","command":"/a","args":[],"env":[]},{"type":"http","name":"b","url":"u","headers":[]}],
			"systemPrompt":{"mode":"override","content":[{"type":"text","text":"be brief"}]}}`
		opening := p.open(cfg)
		sameJSON(t, `{`+want, p.answer(acp.MethodSessionNew, `{"sessionId":"new"}`).Params)
		same(t, driver.OriginNew, opening.must(t).Origin())
		opening = p.reopen(cfg)
		sameJSON(t, `{"sessionId":"s",`+want, p.answer(acp.MethodSessionResume, `{}`).Params)
		same(t, driver.OriginResumed, opening.must(t).Origin())
		_ = p.reopen(cfg).fails(t, driver.ErrBusy)
	})
}

func TestNothingIsSentThatTheAgentDoesNotOffer(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, a, s := t.Context(), p.agent, p.session("open", driver.SessionConfig{})
		var errs []error
		for _, cfg := range []driver.SessionConfig{
			{AdditionalDirs: []string{"/x"}},
			{MCPServers: []acp.MCPServer{&acp.MCPServerHTTP{}}},
			{MCPServers: []acp.MCPServer{&acp.MCPServerSSE{}}},
			{SystemPrompt: &acp.SystemPrompt{}},
		} {
			_, err := a.NewSession(ctx, cfg)
			errs = append(errs, err)
		}
		for _, reopen := range []func(context.Context, acp.SessionID, driver.SessionConfig) (*driver.Session, error){a.ReopenSession, a.LoadSession, a.ResumeSession} {
			_, err := reopen(ctx, "s", driver.SessionConfig{})
			errs = append(errs, err)
		}
		for _, block := range []acp.ContentBlock{&acp.ImageContent{}, &acp.AudioContent{}, &acp.EmbeddedResource{}} {
			_, err := s.Prompt(ctx, block)
			errs = append(errs, err)
		}
		for _, err := range a.ListSessions(ctx, "") {
			errs = append(errs, err)
		}
		errs = append(errs, a.DeleteSession(ctx, "s"), a.Logout(ctx), a.Authenticate(ctx, "key"),
			s.SetMode(ctx, "m"), s.SetModel(ctx, "m"), s.SetOption(ctx, "o", "v"), s.CancelSubagent("child"))
		same(t, 18, len(errs))
		for _, err := range errs {
			wantErr(t, err, driver.ErrUnsupported)
		}
		if err := s.Close(ctx); err != nil {
			t.Error(err)
		}
		p.expectSilence()
	})
}

func TestReopenFallsBackToLoadAndMarksTheReplay(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		var d diary
		opening := p.reopen(driver.SessionConfig{OnUpdate: d.note})
		p.refuse(p.expect(acp.MethodSessionResume), acp.CodeInternal)
		load := p.expect(acp.MethodSessionLoad)
		p.say("s", "old")
		p.update("s", "tool_call", `"toolCallId":"old","title":""`)
		p.reply(load, `null`)
		s := opening.must(t)
		same(t, driver.OriginLoaded, s.Origin())

		turn, prompt := p.prompt(t.Context(), s)
		p.say("s", "new")
		p.end(prompt, acp.StopEndTurn)
		same(t, driver.Result{StopReason: acp.StopEndTurn, Text: "new", Messages: []string{"new"}}, start(turn.Wait).must(t))
		same(t, []string{"old replayed", "tool_call replayed", "new in turn"}, d.read())
	})
}

func TestSettleTakesAReplayThatFollowsItsAnswer(t *testing.T) {
	play(t, `"agentCapabilities":{"loadSession":true}`, driver.Options{}, func(t *testing.T, p *puppet) {
		var d diary
		opening := p.reopen(driver.SessionConfig{OnUpdate: d.note, Settle: time.Second})
		p.answer(acp.MethodSessionLoad, `{}`)
		p.say("s", "old")
		<-opening.done
		p.say("s", "idle")
		same(t, []string{"old replayed", "idle"}, d.read())
	})
}

func TestReopenNeverStartsAfresh(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := p.reopen(driver.SessionConfig{})
		p.refuse(p.expect(acp.MethodSessionResume), acp.CodeInternal)
		p.refuse(p.expect(acp.MethodSessionLoad), acp.CodeResourceNotFound)
		_ = opening.fails(t, acp.ErrInternal, acp.ErrResourceNotFound)
		p.expectSilence()
	})
}

func TestListFetchesPagesAsNeededAndStopsACircle(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		list := func(most int) *pending[[]acp.SessionID] {
			return start(func() (ids []acp.SessionID, _ error) {
				for info, err := range p.agent.ListSessions(t.Context(), "/w") {
					if ids = append(ids, info.SessionID); err != nil || len(ids) == most {
						return ids, err
					}
				}
				return ids, nil
			})
		}
		const page = `{"sessions":[{"sessionId":%q,"cwd":"/w"}],"nextCursor":%s}`
		listing := list(0)
		p.answer(acp.MethodSessionList, fmt.Sprintf(page, "a", `" x "`))
		sameJSON(t, `{"cwd":"/w","cursor":" x "}`, p.answer(acp.MethodSessionList, fmt.Sprintf(page, "b", "null")).Params)
		same(t, []acp.SessionID{"a", "b"}, listing.must(t))

		listing = list(1)
		p.answer(acp.MethodSessionList, fmt.Sprintf(page, "a", `"x"`))
		listing.must(t)
		p.expectSilence()

		listing = list(0)
		for range 2 {
			p.answer(acp.MethodSessionList, fmt.Sprintf(page, "a", `"x"`))
		}
		_ = listing.fails(t, driver.ErrProtocol)
	})
}

func TestIDMayBeUsedAgainOnlyAfterItsSessionIsGone(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		var old, fresh diary
		first := p.session("s", driver.SessionConfig{OnUpdate: old.note})
		clash := p.open(driver.SessionConfig{})
		p.answer(acp.MethodSessionNew, `{"sessionId":"s"}`)
		_ = clash.fails(t, driver.ErrProtocol)

		deleting := begin(func() error { return p.agent.DeleteSession(t.Context(), "s") })
		p.answer(acp.MethodSessionClose, `{}`)
		p.answer(acp.MethodSessionDelete, `{}`)
		deleting.must(t)
		p.session("s", driver.SessionConfig{OnUpdate: fresh.note})
		if err := first.Close(t.Context()); err != nil {
			t.Error(err)
		}
		p.say("s", "x")
		same(t, [][]string{nil, {"x"}}, [][]string{old.read(), fresh.read()})
	})
}

func TestFloodForUnknownSessionsHarmsNoOther(t *testing.T) {
	play(t, nothing, driver.Options{MaxQueueBytes: 100_000}, func(t *testing.T, p *puppet) {
		var d diary
		good := p.open(driver.SessionConfig{OnUpdate: d.note})
		first := p.expect(acp.MethodSessionNew)
		flooded := p.open(driver.SessionConfig{})
		second := p.expect(acp.MethodSessionNew)
		p.say("good", "kept")
		for i := range 1000 {
			p.say("flooded", strings.Repeat("x", 200))
			p.say(fmt.Sprint("unknown", i), "x")
		}
		p.reply(first, `{"sessionId":"good"}`)
		p.reply(second, `{"sessionId":"flooded"}`)
		good.must(t)
		_ = flooded.fails(t, driver.ErrOverflow)
		same(t, []string{"kept"}, d.read())
		if n := strings.Count(p.logged(), "not open"); n < 100 || n > 110 {
			t.Errorf("%d warnings, want the first hundred and a few more", n)
		}

		p.session("unknown1", driver.SessionConfig{OnUpdate: d.note})
		same(t, []string{"kept"}, d.read())
	})
}

const modelOption = `{"id":"llm","name":"","category":"model","type":"select","currentValue":%q,
	"options":[{"group":"g","name":"","options":[{"value":"a","name":""},{"value":"b","name":""}]}]}`

func TestChoicesPreferConfigOptionsAndFallBackToLists(t *testing.T) {
	const lists = `"modes":{"currentModeId":"ask","availableModes":[{"id":"ask","name":""},{"id":"code","name":""}]},
		"models":{"currentModelId":"a","availableModels":[{"modelId":"a","name":""},{"modelId":"b","name":""}]}`
	const flag = `{"id":"fast","name":"","type":"boolean","currentValue":false}`
	play(t, everything, driver.Options{Features: driver.Features{BooleanOptions: true}}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{Mode: "code", Model: "b"})
		p.answer(acp.MethodSessionNew, `{"sessionId":"old",`+lists+`}`)
		sameJSON(t, `{"sessionId":"old","modeId":"code"}`, p.answer(acp.MethodSessionSetMode, `{}`).Params)
		sameJSON(t, `{"sessionId":"old","modelId":"b"}`, p.answer(acp.MethodSessionSetModel, `{}`).Params)
		state := opening.must(t).State()
		same(t, "code b", state.Mode+" "+state.Model)

		opening = p.open(driver.SessionConfig{Model: "b"})
		p.answer(acp.MethodSessionNew, fmt.Sprintf(`{"sessionId":"new",`+lists+`,"configOptions":[`+modelOption+`]}`, "a"))
		set := p.answer(acp.MethodSessionSetConfigOption, fmt.Sprintf(`{"configOptions":[`+modelOption+`,`+flag+`]}`, "b"))
		sameJSON(t, `{"sessionId":"new","configId":"llm","value":"b"}`, set.Params)
		s := opening.must(t)
		same(t, "b", s.State().Model)

		wantErr(t, s.SetOption(t.Context(), "fast", "yes"), driver.ErrUnsupported)
		setting := begin(func() error { return s.SetOption(t.Context(), "fast", "true") })
		sameJSON(t, `{"sessionId":"new","configId":"fast","type":"boolean","value":true}`, p.answer(acp.MethodSessionSetConfigOption, `{"configOptions":[]}`).Params)
		setting.must(t)

		opening = p.open(driver.SessionConfig{Model: "z"})
		p.answer(acp.MethodSessionNew, `{"sessionId":"bad",`+lists+`}`)
		p.answer(acp.MethodSessionClose, `{}`)
		if err := opening.fails(t, driver.ErrUnsupported); !strings.Contains(err.Error(), `["a" "b"]`) {
			t.Errorf("error %q does not list the models", err)
		}
	})
}

func TestStateIsTheFoldOfTheUpdates(t *testing.T) {
	playBoth(t, nothing, driver.Options{Features: driver.Features{Plans: true}}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		entry := `"entries":[{"content":%q,"priority":"low","status":"pending"}]`
		p.update("s", "plan", fmt.Sprintf(entry, "old"))
		p.update("s", "plan", fmt.Sprintf(entry, "new"))
		for _, id := range []string{"a", "b"} {
			p.update("s", "plan_update", `"plan":{"type":"markdown","planId":"`+id+`","content":"#"}`)
		}
		before := s.State()
		p.update("s", "plan_removed", `"planId":"a"`)
		p.update("s", "plan_removed", `"planId":"unknown"`)
		p.update("s", "session_info_update", `"title":"T","updatedAt":"then"`)
		p.update("s", "session_info_update", `"updatedAt":null`)
		p.update("s", "current_mode_update", `"currentModeId":"m"`)
		p.update("s", "available_commands_update", `"availableCommands":[{"name":"c","description":""}]`)
		p.update("s", "usage_update", `"used":1,"size":2`)
		p.update("s", "config_option_update", `"configOptions":[{"id":"o","name":"","type":"boolean","currentValue":true}]`)
		same(t, driver.State{
			Title: "T", Mode: "m",
			Options:  []acp.SessionConfigOption{{Type: acp.ConfigBoolean, ID: "o", CurrentBool: true}},
			Commands: []acp.AvailableCommand{{Name: "c"}},
			Plan:     []acp.PlanEntry{{Content: "new", Priority: acp.PriorityLow, Status: acp.PlanPending}},
			Plans:    map[acp.PlanID]acp.PlanUpdateContent{"b": {Type: acp.PlanMarkdown, PlanID: "b", Content: "#"}},
			Usage:    &acp.UsageUpdate{Used: 1, Size: 2},
		}, s.State())
		same(t, 2, len(before.Plans))
	})
}

func TestSubagentsBelongToTheirSessionButNotToItsReply(t *testing.T) {
	playBoth(t, nothing, driver.Options{Features: driver.Features{Subagents: true}}, func(t *testing.T, p *puppet) {
		var d diary
		s := p.session("s", driver.SessionConfig{OnUpdate: d.note, Permission: driver.AllowAll()})
		turn, prompt := p.prompt(t.Context(), s)
		p.update("s", "subagent_update", `"sessionId":"child","title":"C","capabilities":{"cancel":{}},"state":{"state":"running"}`)
		p.say("child", "aside")
		p.ask(0, "child", allKinds)
		same(t, "once", p.outcome())
		if err := s.CancelSubagent("child"); err != nil {
			t.Fatal(err)
		}
		sameJSON(t, `{"sessionId":"child"}`, p.expect(acp.MethodSessionCancel).Params)
		p.update("s", "subagent_update", `"sessionId":"child","capabilities":null,"state":{"state":"unknown"}`)
		p.end(prompt, acp.StopEndTurn)

		same(t, "", start(turn.Wait).must(t).Text)
		same(t, []string{"subagent_update in turn", "aside in turn of child", "subagent_update in turn"}, d.read())
		same(t, map[acp.SessionID]driver.Subagent{"child": {Parent: "s", Title: "C", State: acp.StateUpdate{State: acp.StateUnknown}}}, s.State().Subagents)
	})
}

func TestSessionThatOpensTooLateIsClosed(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, cancel := context.WithCancel(t.Context())
		opening := start(func() (*driver.Session, error) { return p.agent.NewSession(ctx, driver.SessionConfig{}) })
		request := p.expect(acp.MethodSessionNew)
		cancel()
		_ = opening.fails(t, context.Canceled)
		p.expect(acp.MethodCancelRequest)
		p.reply(request, `{"sessionId":"late"}`)
		p.answer(acp.MethodSessionClose, `{}`)
	})
}

func TestLoadCutShortInItsReplayFails(t *testing.T) {
	playBoth(t, `"agentCapabilities":{"loadSession":true}`, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, cancel := context.WithCancel(t.Context())
		loading := start(func() (*driver.Session, error) {
			return p.agent.LoadSession(ctx, "s", driver.SessionConfig{Settle: time.Second})
		})
		p.answer(acp.MethodSessionLoad, `{}`)
		p.say("s", "old1")
		cancel()
		_ = loading.fails(t, context.Canceled)
	})
}

func TestModeAsAnOptionFollowsBothKindsOfChange(t *testing.T) {
	const option = `"configOptions":[{"id":"mode","name":"","type":"select","currentValue":%q,"options":[{"value":"a","name":""},{"value":"b","name":""}]}]}`
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := start(func() (*driver.Session, error) {
			return p.agent.ResumeSession(t.Context(), "s", driver.SessionConfig{Mode: "b"})
		})
		p.answer(acp.MethodSessionResume, fmt.Sprintf(`{`+option, "a"))
		p.answer(acp.MethodSessionSetConfigOption, fmt.Sprintf(`{`+option, "b"))
		s := opening.must(t)
		before := s.State()
		p.update("s", "current_mode_update", `"currentModeId":"a"`)
		same(t, "b then a", string(before.Options[0].CurrentValue)+" then "+s.State().Mode)
	})
}

func TestPlansOfAStateAreBoundedInBytes(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 10_000, Features: driver.Features{Plans: true}}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		plan := func(id int) {
			p.update("s", "plan_update", fmt.Sprintf(`"plan":{"type":"markdown","planId":"%d","content":"%4000d"}`, id, id))
		}
		for _, id := range []int{0, 0, 0, 1, 2} {
			plan(id)
		}
		p.update("s", "plan_removed", `"planId":"0"`)
		plan(3)
		same(t, []acp.PlanID{"1", "3"}, slices.Sorted(maps.Keys(s.State().Plans)))
	})
}

func TestSystemPromptIsCheckedBeforeItIsSent(t *testing.T) {
	text := []acp.ContentBlock{driver.Text("x")}
	playBoth(t, `"agentCapabilities":{"sessionCapabilities":{"systemPrompt":{}}}`, driver.Options{}, func(t *testing.T, p *puppet) {
		for want, prompt := range map[string]*acp.SystemPrompt{
			"needs a mode": {Content: text},
			"overriding":   {Mode: acp.SystemPromptOverride, Content: text},
			"must hold":    {Mode: acp.SystemPromptAppend},
			"nothing else": {Mode: acp.SystemPromptAppend, Content: append(text, &acp.ImageContent{})},
		} {
			if err := p.open(driver.SessionConfig{SystemPrompt: prompt}).fails(t); !strings.Contains(err.Error(), want) {
				t.Errorf("error = %v, want %q", err, want)
			}
		}
	})
}
