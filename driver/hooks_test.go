package driver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func advertised(t *testing.T, p *puppet) (c acp.ClientCapabilities) {
	t.Helper()
	var hello acp.InitializeRequest
	if err := acp.Unmarshal(p.hello.Params, &hello); err != nil {
		t.Fatal(err)
	}
	return hello.ClientCapabilities
}

func TestOnlyWhatIsAskedForIsAdvertised(t *testing.T) {
	playBoth(t, nothing, driver.Options{Elicitation: &driver.Elicitation{}}, func(t *testing.T, p *puppet) {
		same(t, acp.ClientCapabilities{}, advertised(t, p))
		for id, method := range []string{"_unknown", acp.MethodFSReadTextFile, acp.MethodTerminalCreate} {
			p.send(`"id":%d,"method":%q,"params":{}`, id, method)
			wantErr(t, p.next().Error, acp.ErrMethodNotFound)
		}
		p.send(`"method":"_unknown"`)
		p.expectSilence()
	})
	all := driver.Features{Plans: true, Notices: true, Compaction: true, Subagents: true, BooleanOptions: true, TerminalAuth: true}
	playBoth(t, nothing, driver.Options{Features: all}, func(t *testing.T, p *puppet) {
		on := &acp.Capability{}
		same(t, acp.ClientCapabilities{
			Plan: on, Subagents: on, Auth: acp.AuthCapabilities{Terminal: true},
			Session: &acp.ClientSessionCapabilities{Notices: on, Compaction: on, ConfigOptions: &acp.SessionConfigOptionsCapabilities{Boolean: on}},
		}, advertised(t, p))
	})
}

func TestVendorMethodsGoBothWays(t *testing.T) {
	var notified []string
	opts := driver.Options{
		OnNotification: func(m driver.VendorMessage) { notified = append(notified, m.Method+string(m.Params)) },
		OnRequest: func(ctx context.Context, m driver.VendorMessage) (json.RawMessage, error) {
			switch m.Method {
			case "_echo", acp.MethodFSWriteTextFile:
				return fmt.Appendf(nil, "{\n\"of\": %q\n}", m.Session.ID()), nil
			case "_wait":
				<-ctx.Done()
				return nil, ctx.Err()
			case "_broken":
				return json.RawMessage(`{`), nil
			}
			return nil, acp.ErrMethodNotFound
		},
	}
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{})
		p.send(`"id":"a","method":"_echo","params":{"sessionId":"s"}`)
		same(t, `{"of":"s"}`, string(p.next().Result))
		p.send(`"id":"b","method":"_wait"`)
		p.send(`"method":"$/cancel_request","params":{"requestId":"b"}`)
		wantErr(t, p.next().Error, acp.ErrRequestCancelled)
		p.send(`"id":"c","method":"_other"`)
		wantErr(t, p.next().Error, acp.ErrMethodNotFound)
		p.send(`"id":"e","method":"fs/write_text_file","params":{"sessionId":"s","path":"/a","content":""}`)
		wantErr(t, p.next().Error, acp.ErrMethodNotFound)
		p.send(`"id":"d","method":"_broken"`)
		wantErr(t, p.next().Error, acp.ErrInternal)
		p.send(`"method":"vendor/status","params":[1]`)
		same(t, []string{"vendor/status[1]"}, notified)

		var result struct{ N int }
		call := begin(func() error { return p.agent.Call(t.Context(), "_count", map[string]int{"to": 3}, &result) })
		sameJSON(t, `{"to":3}`, p.answer("_count", `{"n":3}`).Params)
		call.must(t)
		same(t, 3, result.N)
		if err := p.agent.Notify(t.Context(), "_ping", nil); err != nil || p.expect("_ping").ID != nil {
			t.Errorf("Notify failed with %v, or sent an id", err)
		}
	})
}

func TestElicitation(t *testing.T) {
	var completed []string
	hooks := &driver.Elicitation{
		URL: func(ctx context.Context, r driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
			if r.Session != nil {
				<-ctx.Done()
			}
			return acp.CreateElicitationResponse{Action: acp.ElicitAccept}, nil
		},
		OnComplete: func(r driver.ElicitationRequest) { completed = append(completed, r.Params.URL) },
	}
	play(t, nothing, driver.Options{Elicitation: hooks}, func(t *testing.T, p *puppet) {
		same(t, &acp.ElicitationCapabilities{URL: &acp.Capability{}}, advertised(t, p).Elicitation)
		const create = `"id":%d,"method":"elicitation/create","params":{"message":"m",%s}`
		p.send(create, 0, `"mode":"form","requestId":1,"requestedSchema":{}`)
		wantErr(t, p.next().Error, acp.ErrInvalidParams)
		p.send(create, 1, `"mode":"telepathy","requestId":1`)
		wantErr(t, p.next().Error, acp.ErrInvalidParams)

		p.send(create, 2, `"mode":"url","requestId":1,"elicitationId":"e","url":"u"`)
		sameJSON(t, `{"action":"accept"}`, p.next().Result)
		for _, id := range []string{"unknown", "e", "e"} {
			p.send(`"method":"elicitation/complete","params":{"elicitationId":%q}`, id)
		}
		same(t, []string{"u"}, completed)

		turn, _ := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.send(create, 3, `"mode":"url","sessionId":"s","elicitationId":"f","url":"u"`)
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		sameJSON(t, `{"action":"cancel"}`, p.next().Result)
		p.expectSilence()
	})
}

func TestMetaHookSeesTheCallersContext(t *testing.T) {
	type key struct{}
	opts := driver.Options{Meta: func(ctx context.Context, r driver.MetaRequest) json.RawMessage {
		return fmt.Appendf(nil, `{"trace":"%v","turn":%v}`, ctx.Value(key{}), r.Turn != nil)
	}}
	playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{Dir: "/", Meta: []byte(`{"trace":"own"}`)})
		sameJSON(t, `{"cwd":"/","mcpServers":[],"_meta":{"trace":"own","turn":false}}`, p.answer(acp.MethodSessionNew, `{"sessionId":"s"}`).Params)
		_, prompt := p.prompt(context.WithValue(t.Context(), key{}, 7), opening.must(t))
		sameJSON(t, `{"sessionId":"s","prompt":[{"type":"text","text":"go"}],"_meta":{"trace":"7","turn":true}}`, prompt.Params)
	})
}

func TestEventsTellTheStoryInOrderWithoutItsText(t *testing.T) {
	var events []string
	opts := driver.Options{OnEvent: func(e driver.Event) {
		line := string(e.Kind)
		if e.ToolCall != nil {
			line += " " + string(e.SessionID) + " " + string(e.ToolCall.Status)
		}
		if e.Option != nil {
			line += " " + string(e.Option.Kind)
		}
		if events = append(events, line); e.Kind == driver.EventTurnStart {
			panic("a panic loses no later event")
		}
	}}
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		_, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{Permission: driver.AllowAll()}))
		p.update("s", "tool_call", `"toolCallId":"t","title":"private"`)
		p.ask(0, "s", allKinds)
		p.update("s", "tool_call_update", `"toolCallId":"t","rawOutput":"private"`)
		p.update("s", "tool_call_update", `"toolCallId":"t","status":"completed"`)
		p.say("s", "private")
		p.end(prompt, acp.StopEndTurn)
		if err := p.agent.Close(); err != nil {
			t.Fatal(err)
		}
		same(t, []string{"handshake", "turn_start", "tool_call s pending", "permission s pending allow_once", "tool_call s completed", "turn_end", "exit"}, events)
		if log := p.logged(); strings.Contains(log, "private") || !strings.Contains(log, "turn_end") {
			t.Errorf("the log is %q", log)
		}
	})
}

func TestExitIsTheLastEvent(t *testing.T) {
	var kinds []driver.EventKind
	playBoth(t, nothing, driver.Options{OnEvent: func(e driver.Event) { kinds = append(kinds, e.Kind) }}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{Permission: func(ctx context.Context, _ driver.PermissionRequest) (driver.Decision, error) {
			<-ctx.Done()
			time.Sleep(time.Millisecond)
			return driver.Reject(), nil
		}})
		p.prompt(t.Context(), s)
		p.ask(0, "s", allKinds)
		p.hangUp()
		_ = p.agent.Close()
		time.Sleep(time.Second)
		if synctest.Wait(); kinds[len(kinds)-1] != driver.EventExit {
			t.Errorf("events: %v", kinds)
		}
	})
}

func TestWaitingEventsAreBoundedInBytes(t *testing.T) {
	var gate chan struct{}
	held := 0
	opts := driver.Options{MaxQueueBytes: 64 << 10, OnEvent: func(e driver.Event) {
		if e.Kind == driver.EventToolCall {
			<-gate
			held += len(e.ToolCall.Content[0].(*acp.Diff).NewText)
		}
	}}
	playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
		gate = make(chan struct{})
		p.session("s", driver.SessionConfig{})
		for i := range 100 {
			p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":"%d","title":"","content":[{"type":"diff","path":"/a","newText":%q}]`, i, strings.Repeat("x", 32<<10)))
		}
		close(gate)
		if synctest.Wait(); held > 4*opts.MaxQueueBytes {
			t.Errorf("%d bytes waited under a bound of %d", held, opts.MaxQueueBytes)
		}
	})
}
