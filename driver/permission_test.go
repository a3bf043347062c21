package driver_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func deciding(d driver.Decision, err error) driver.Policy {
	return func(context.Context, driver.PermissionRequest) (driver.Decision, error) { return d, err }
}

// optionsOf makes options from words of the form id=kind.
func optionsOf(words string) string {
	var options []string
	for word := range strings.FieldsSeq(words) {
		id, kind, _ := strings.Cut(word, "=")
		options = append(options, fmt.Sprintf(`{"optionId":%q,"name":"","kind":%q}`, id, kind))
	}
	return "[" + strings.Join(options, ",") + "]"
}

func TestDecisionPicksByKindAndNeverWidens(t *testing.T) {
	always := deciding(driver.Decision{Kind: acp.AllowAlways}, nil)
	reject := deciding(driver.Reject(), nil)
	edits := driver.AllowKinds(acp.ToolEdit)
	for name, c := range map[string]struct {
		policy        driver.Policy
		options, want string
	}{
		"no policy refuses":            {nil, allKinds, "no"},
		"allow is once":                {driver.AllowAll(), allKinds, "once"},
		"once never widens":            {driver.AllowAll(), optionsOf("a=allow_always n=reject_once"), "n"},
		"nor refuses for ever":         {driver.AllowAll(), optionsOf("a=allow_always n=reject_always"), "cancelled"},
		"always":                       {always, allKinds, "always"},
		"always narrows":               {always, optionsOf("n=reject_once o=allow_once"), "o"},
		"a refusal takes the other":    {reject, optionsOf("o=allow_once n=reject_always"), "n"},
		"a refusal never allows":       {reject, optionsOf("reject=allow_always no=allow_once"), "cancelled"},
		"an id of two kinds":           {reject, optionsOf("x=allow_once x=reject_once"), "cancelled"},
		"a lasting refusal narrows":    {deciding(driver.Decision{Kind: acp.RejectAlways}, nil), optionsOf("o=allow_always n=reject_once"), "n"},
		"no options":                   {driver.AllowAll(), "[]", "cancelled"},
		"an error refuses":             {deciding(driver.Allow(), errors.New("x")), allKinds, "no"},
		"a chosen option":              {deciding(driver.Decision{Kind: acp.AllowOnce, OptionID: "b"}, nil), optionsOf("a=allow_once b=allow_once"), "b"},
		"an id cannot change the kind": {deciding(driver.Decision{Kind: acp.RejectOnce, OptionID: "once"}, nil), allKinds, "no"},
		"the merged kind":              {edits, allKinds, "once"},
		"another kind":                 {driver.AllowKinds(acp.ToolRead), allKinds, "no"},
		"first opinion wins":           {driver.FirstOf(nil, driver.AllowKinds(acp.ToolRead), driver.RejectKinds(acp.ToolEdit), always), allKinds, "no"},
		"first of, falling through":    {driver.FirstOf(driver.RejectKinds(acp.ToolRead), always), allKinds, "always"},
		"all of is the strictest":      {driver.AllOf(always, edits, always), allKinds, "once"},
		"all of needs all":             {driver.AllOf(edits, driver.AllowKinds()), allKinds, "no"},
		"all of none":                  {driver.AllOf(), allKinds, "no"},
		"asked in time":                {driver.Ask(time.Second, always), allKinds, "always"},
		"asking panics":                {driver.Ask(time.Second, func(context.Context, driver.PermissionRequest) (driver.Decision, error) { panic("x") }), allKinds, "no"},
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
				p.prompt(t.Context(), p.session("s", driver.SessionConfig{Permission: c.policy}))
				p.update("s", "tool_call", `"toolCallId":"t","title":"Edit","kind":"edit"`)
				p.ask(0, "s", c.options)
				same(t, c.want, p.outcome())
			})
		})
	}
}

func TestAskRefusesAtItsTimeoutEvenIfTheHookIsStuck(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		gate, asked := make(chan struct{}), make(chan context.Context, 1)
		defer close(gate)
		p.session("s", driver.SessionConfig{Permission: driver.FirstOf(driver.Ask(time.Minute, allowWhen(gate, asked)), driver.AllowAll())})
		p.ask(0, "s", allKinds)
		p.expectSilence()
		time.Sleep(time.Minute)
		same(t, "no", p.outcome())
		wantErr(t, (<-asked).Err(), context.DeadlineExceeded)
	})
}

func TestPermissionForNoSessionIsCancelled(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{Permission: driver.AllowAll()})
		p.ask(0, "other", allKinds)
		same(t, "cancelled", p.outcome())
		p.send(`"id":1,"method":"session/request_permission","params":{"sessionId":"s"}`)
		wantErr(t, p.next().Error, acp.ErrInvalidParams)
	})
}

func TestPanicInAPolicyRefusesAndIsReported(t *testing.T) {
	panics := func(context.Context, driver.PermissionRequest) (driver.Decision, error) { panic("boom") }
	exits := func(context.Context, driver.PermissionRequest) (driver.Decision, error) {
		runtime.Goexit()
		return driver.Allow(), nil
	}
	for _, policy := range []driver.Policy{panics, exits, driver.Ask(time.Second, panics), driver.Ask(time.Second, exits), driver.FirstOf(panics, driver.AllowAll())} {
		var reported driver.Event
		opts := driver.Options{OnEvent: func(e driver.Event) {
			if e.Kind == driver.EventPermission {
				reported = e
			}
		}}
		playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
			s := p.session("s", driver.SessionConfig{Permission: policy})
			p.ask(0, "s", allKinds)
			same(t, "no", p.outcome())
			if !strings.Contains(p.logged(), "a hook panicked") || s.Err() != nil {
				t.Errorf("the session failed with %v; the log is %q", s.Err(), p.logged())
			}
			if reported.Err == nil || reported.Option == nil || reported.Option.Kind != acp.RejectOnce {
				t.Errorf("the event is %+v", reported)
			}
		})
	}
}

func TestFloodOfRequestsIsCapped(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		const limit = 1024
		gate, asked := make(chan struct{}), make(chan context.Context, 2*limit)
		p.session("s", driver.SessionConfig{Permission: allowWhen(gate, asked)})
		for id := range limit + 1 {
			p.ask(id, "s", optionsOf("y=allow_once"))
		}
		if f := p.next(); len(asked) != limit || f.Error == nil || !strings.Contains(f.Error.Message, "too many") {
			t.Errorf("%d policies run, and the next request got %+v", len(asked), f)
		}
		close(gate)
		for range limit {
			same(t, "y", p.outcome())
		}
		p.ask(-1, "s", allKinds)
		same(t, "once", p.outcome())
	})
}
