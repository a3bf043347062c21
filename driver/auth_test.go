package driver_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestNoMethodIsPickedUnasked(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{})
		p.refuse(p.expect(acp.MethodSessionNew), acp.CodeAuthRequired)
		needed, ok := errors.AsType[*driver.AuthError](opening.fails(t, acp.ErrAuthRequired))
		if !ok || len(needed.Methods) != 2 || !strings.Contains(needed.Error(), "key, tui") {
			t.Errorf("error = %v, want an AuthError with both methods", needed)
		}
		wantErr(t, p.agent.Authenticate(t.Context(), "tui"), driver.ErrUnsupported)
		p.expectSilence()
	})
}

func TestCallsRefusedTogetherShareOneLoginAndRetryOnce(t *testing.T) {
	playBoth(t, everything, driver.Options{AuthMethod: "key"}, func(t *testing.T, p *puppet) {
		first := p.open(driver.SessionConfig{})
		a := p.expect(acp.MethodSessionNew)
		second := begin(func() error { return p.agent.DeleteSession(t.Context(), "x") })
		b := p.expect(acp.MethodSessionDelete)
		p.refuse(a, acp.CodeAuthRequired)
		sameJSON(t, `{"methodId":"key"}`, p.answer(acp.MethodAuthenticate, `{}`).Params)
		p.answer(acp.MethodSessionNew, `{"sessionId":"s"}`)
		first.must(t)

		p.refuse(b, acp.CodeAuthRequired)
		p.refuse(p.expect(acp.MethodSessionDelete), acp.CodeAuthRequired)
		_ = second.fails(t, acp.ErrAuthRequired)
		p.expectSilence()
	})
}

func TestPromptIsRetriedOnceAfterALogout(t *testing.T) {
	playBoth(t, everything, driver.Options{AuthMethod: "key"}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		logout := begin(func() error { return p.agent.Logout(t.Context()) })
		p.answer(acp.MethodLogout, `{}`)
		logout.must(t)
		retry := func() (*driver.Turn, frame) {
			turn, prompt := p.prompt(t.Context(), s)
			p.refuse(prompt, acp.CodeAuthRequired)
			return turn, p.expect(acp.MethodAuthenticate)
		}

		turn, login := retry()
		p.reply(login, `{}`)
		p.answer(acp.MethodSessionPrompt, `{"stopReason":"end_turn"}`)
		start(turn.Wait).must(t)

		turn, login = retry()
		p.reply(login, `{}`)
		p.refuse(p.expect(acp.MethodSessionPrompt), acp.CodeAuthRequired)
		if _, ok := errors.AsType[*driver.AuthError](start(turn.Wait).fails(t)); !ok {
			t.Error("a second refusal is no AuthError")
		}

		turn, login = retry()
		p.refuse(login, acp.CodeInvalidParams)
		_ = start(turn.Wait).fails(t, acp.ErrAuthRequired, acp.ErrInvalidParams)

		turn, login = retry()
		turn.Cancel()
		same(t, true, start(turn.Wait).must(t).Cancelled)
		p.expect(acp.MethodCancelRequest)
		p.reply(login, `{}`)
		p.expectSilence()
	})
}

func TestCauseOfACallersContextIsNotTouched(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, cancel := context.WithCancelCause(t.Context()) // as an errgroup's
		call := begin(func() error { return p.agent.Call(ctx, "_x", nil, nil) })
		p.expect("_x")
		cause := &acp.Error{Code: acp.CodeAuthRequired, Message: "another\ragent"}
		cancel(cause)
		_, err := call.now(t)
		same(t, "another\ragent", cause.Message)
		if _, ok := errors.AsType[*driver.AuthError](err); ok {
			t.Errorf("this agent asked for no authentication: %v", err)
		}
	})
}

func TestCallsRefusedTogetherShareAFailedLogin(t *testing.T) {
	playBoth(t, everything, driver.Options{AuthMethod: "key"}, func(t *testing.T, p *puppet) {
		var requests []frame
		for range 3 {
			p.open(driver.SessionConfig{})
			requests = append(requests, p.expect(acp.MethodSessionNew))
		}
		for _, r := range requests {
			p.refuse(r, acp.CodeAuthRequired)
		}
		p.refuse(p.expect(acp.MethodAuthenticate), acp.CodeAuthRequired)
		p.expectSilence()
	})
}
