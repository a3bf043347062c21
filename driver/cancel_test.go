package driver_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// allowWhen allows once gate is closed, whatever becomes of its context, which
// it hands to the test.
func allowWhen(gate <-chan struct{}, asked chan<- context.Context) driver.Policy {
	return func(ctx context.Context, _ driver.PermissionRequest) (driver.Decision, error) {
		asked <- ctx
		<-gate
		return driver.Allow(), nil
	}
}

func TestCancelAnswersOpenAndCrossingPermissions(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		gate, asked := make(chan struct{}), make(chan context.Context, 2)
		s := p.session("s", driver.SessionConfig{Permission: allowWhen(gate, asked)})
		turn, prompt := p.prompt(t.Context(), s)
		p.ask(0, "s", allKinds)
		turn.Cancel()
		s.Cancel()
		p.expect(acp.MethodSessionCancel)
		same(t, "cancelled", p.outcome())
		wantErr(t, (<-asked).Err(), context.Canceled)

		p.ask(1, "s", allKinds)
		same(t, "cancelled", p.outcome())
		same(t, 0, len(asked))
		close(gate)
		p.expectSilence()

		_, err := s.Prompt(t.Context(), driver.Text("too soon"))
		wantErr(t, err, driver.ErrBusy)
		p.refuse(prompt, acp.CodeInternal)
		r := start(turn.Wait).must(t)
		if !r.Cancelled || r.StopReason != acp.StopCancelled || !r.ToolCalls[0].Cancelled {
			t.Errorf("result = %+v", r)
		}

		p.prompt(t.Context(), s)
		p.ask(2, "s", allKinds)
		same(t, "once", p.outcome())
	})
}

func TestContextCancelsTheTurnAndIsItsError(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		ctx, cancel := context.WithCancelCause(t.Context())
		turn, prompt := p.prompt(ctx, s)
		why := errors.New("why")
		cancel(why)
		p.expect(acp.MethodSessionCancel)
		p.end(prompt, acp.StopEndTurn)
		_ = start(turn.Wait).fails(t, context.Canceled, why)

		_, err := s.Prompt(ctx, driver.Text("never sent"))
		wantErr(t, err, context.Canceled)
		p.expectSilence()
	})
}

func TestIgnoredCancelEndsWithTheGraceAndItsLateAnswerEndsNothing(t *testing.T) {
	play(t, nothing, driver.Options{CancelGrace: time.Second}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		turn, stale := p.prompt(t.Context(), s)
		began := time.Now()
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		_, err := turn.Wait()
		wantErr(t, err, driver.ErrUnresponsive)
		same(t, time.Second, time.Since(began))

		turn, _ = p.prompt(t.Context(), s)
		p.end(stale, acp.StopCancelled)
		same(t, false, isClosed(turn.Done()))
	})
}

func TestTimeouts(t *testing.T) {
	const s = time.Second
	tool := func(status string) func(*puppet) {
		return func(p *puppet) { p.update("s", "tool_call_update", `"toolCallId":"t","status":"`+status+`"`) }
	}
	say := func(p *puppet) { p.say("s", "x") }
	ask := func(p *puppet) { p.ask(0, "s", allKinds) }
	for name, c := range map[string]struct {
		cfg    driver.SessionConfig
		script []func(*puppet) // one step a second
		want   driver.TimeoutError
		at     time.Duration
	}{
		"total, however lively":  {driver.SessionConfig{Timeout: 4 * s, IdleTimeout: 2 * s}, []func(*puppet){say, say, say}, driver.TimeoutError{Kind: driver.TimeoutTurn, After: 4 * s}, 4 * s},
		"idle, from last update": {driver.SessionConfig{IdleTimeout: 2 * s}, []func(*puppet){say, say}, driver.TimeoutError{Kind: driver.TimeoutIdle, After: 2 * s}, 4 * s},
		"longer in a tool":       {driver.SessionConfig{IdleTimeout: 2 * s, ToolTimeout: 9 * s}, []func(*puppet){tool("in_progress")}, driver.TimeoutError{Kind: driver.TimeoutTool, After: 9 * s}, 10 * s},
		"tool alone":             {driver.SessionConfig{ToolTimeout: 2 * s}, []func(*puppet){nil, nil, tool("pending")}, driver.TimeoutError{Kind: driver.TimeoutTool, After: 2 * s}, 5 * s},
		"short again after it":   {driver.SessionConfig{IdleTimeout: 2 * s, ToolTimeout: -1}, []func(*puppet){tool("in_progress"), nil, nil, nil, tool("failed")}, driver.TimeoutError{Kind: driver.TimeoutIdle, After: 2 * s}, 7 * s},
		"stopped while we owe":   {driver.SessionConfig{IdleTimeout: 2 * s}, []func(*puppet){ask}, driver.TimeoutError{Kind: driver.TimeoutIdle, After: 2 * s}, 63500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
				c.cfg.Permission = func(context.Context, driver.PermissionRequest) (driver.Decision, error) {
					time.Sleep(60500 * time.Millisecond)
					return driver.Allow(), nil
				}
				turn, prompt := p.prompt(t.Context(), p.session("s", c.cfg))
				began := time.Now()
				for _, step := range c.script {
					if time.Sleep(s); step != nil {
						step(p)
					}
				}
				for (<-p.out).Method != acp.MethodSessionCancel {
					continue
				}
				same(t, c.at, time.Since(began))
				p.end(prompt, acp.StopEndTurn)
				got, _ := errors.AsType[*driver.TimeoutError](start(turn.Wait).fails(t, context.DeadlineExceeded))
				same(t, &c.want, got)
			})
		})
	}
}

func TestTimeoutStaysTheVerdictWhenTheAgentThenDies(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, _ := p.prompt(t.Context(), p.session("s", driver.SessionConfig{Timeout: time.Second}))
		<-p.out
		p.hangUp()
		_ = start(turn.Wait).fails(t, context.DeadlineExceeded, driver.ErrDisconnected)
	})
}

func TestCancelRequestGoesBothWays(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, cancel := context.WithCancel(t.Context())
		call := begin(func() error { return p.agent.Call(ctx, "_slow", nil, nil) })
		request := p.expect("_slow")
		cancel()
		_ = call.fails(t, context.Canceled)
		sameJSON(t, `{"requestId":`+string(request.ID)+`}`, p.expect(acp.MethodCancelRequest).Params)
		p.refuse(request, acp.CodeRequestCancelled)

		gate, asked := make(chan struct{}), make(chan context.Context, 1)
		defer close(gate)
		p.session("s", driver.SessionConfig{Permission: allowWhen(gate, asked)})
		p.ask(7, "s", allKinds)
		p.send(`"method":"$/cancel_request","params":{"requestId":8}`)
		p.expectSilence()
		p.send(`"method":"$/cancel_request","params":{"requestId":7}`)
		same(t, "cancelled", p.outcome())
		wantErr(t, (<-asked).Err(), context.Canceled)
	})
}

func untilUnwanted(ctx context.Context, _ driver.PermissionRequest) (driver.Decision, error) {
	<-ctx.Done()
	return driver.Reject(), nil
}

func TestQuestionEndsWithItsFailedTurn(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{IdleTimeout: time.Minute, Permission: driver.Ask(0, untilUnwanted)})
		_, prompt := p.prompt(t.Context(), s)
		p.ask(0, "s", allKinds)
		p.refuse(prompt, acp.CodeInternal)
		same(t, "cancelled", p.outcome())

		// One that outlives a good turn stays open, and stops no later clock.
		_, prompt = p.prompt(t.Context(), s)
		p.ask(1, "s", allKinds)
		p.end(prompt, acp.StopEndTurn)
		p.expectSilence()
		next, _ := p.prompt(t.Context(), s)
		time.Sleep(time.Hour)
		if !isClosed(next.Done()) {
			t.Error("the next turn was silent for an hour under an IdleTimeout of a minute")
		}
	})
}

func TestIdleClockStopsForARequestThatNamesNoSession(t *testing.T) {
	opts := driver.Options{Elicitation: &driver.Elicitation{Form: func(ctx context.Context, _ driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
		<-ctx.Done()
		return acp.CreateElicitationResponse{}, nil
	}}}
	playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{IdleTimeout: time.Minute})
		turn, prompt := p.prompt(t.Context(), s)
		p.send(`"id":0,"method":"elicitation/create","params":{"requestId":%s,"mode":"form","message":"?","requestedSchema":{"type":"object","properties":{}}}`, prompt.ID)
		p.expectSilence()
		time.Sleep(2 * time.Minute)
		if isClosed(turn.Done()) {
			_, err := turn.Wait()
			t.Errorf("the turn ended while we owed an answer: %v", err)
		}
	})
}

func TestQuestionBetweenTurnsIsAskedAfterACancelledTurn(t *testing.T) {
	opts := driver.Options{Elicitation: &driver.Elicitation{Form: func(context.Context, driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
		return acp.CreateElicitationResponse{Action: "decline"}, nil
	}}}
	playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		turn, prompt := p.prompt(t.Context(), s)
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		p.end(prompt, acp.StopCancelled)
		p.ask(1, "s", allKinds) // a straggler
		same(t, "cancelled", p.outcome())
		time.Sleep(time.Hour)
		p.send(`"id":0,"method":"elicitation/create","params":{"sessionId":"s","mode":"form","message":"?","requestedSchema":{"type":"object","properties":{}}}`)
		sameJSON(t, `{"action":"decline"}`, p.next().Result)
	})
}

func TestCancelWhileSettlingEndsAGoodTurnAndSendsNothing(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{Settle: time.Hour}))
		p.end(prompt, acp.StopEndTurn)
		turn.Cancel()
		same(t, true, start(turn.Wait).must(t).Completed())
		p.expectSilence()
	})
}

func TestCancellingASubagentAnswersOnlyItsQuestions(t *testing.T) {
	playBoth(t, nothing, driver.Options{Features: driver.Features{Subagents: true}}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{Permission: untilUnwanted})
		request := p.expect(acp.MethodSessionNew)
		p.update("s", "subagent_update", `"sessionId":"child","capabilities":{"cancel":{}}`)
		p.update("child", "subagent_update", `"sessionId":"grandchild"`)
		p.reply(request, `{"sessionId":"s"}`)
		s := opening.must(t)
		same(t, "child", s.State().Subagents["grandchild"].Parent)
		p.ask(0, "s", allKinds)
		p.ask(1, "child", allKinds)
		if err := s.CancelSubagent("child"); err != nil {
			t.Fatal(err)
		}
		p.expect(acp.MethodSessionCancel)
		same(t, "1", string(p.next().ID))
		p.expectSilence()
	})
}
