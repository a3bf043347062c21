package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestCloseCancelsThenClosesSessionsThenHangsUp(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		turn, prompt := p.prompt(t.Context(), s)
		closers := []*pending[struct{}]{begin(p.agent.Close), begin(p.agent.Close)}
		p.expect(acp.MethodSessionCancel)
		p.expectSilence()
		p.end(prompt, acp.StopEndTurn)
		request := p.expect(acp.MethodSessionClose)
		same(t, false, isClosed(p.closed))
		p.reply(request, `{}`)
		for _, c := range closers {
			c.must(t)
		}
		p.expectSilence()

		result, err := turn.Wait()
		wantErr(t, err, driver.ErrClosed)
		same(t, false, result.Completed())
		_, err = s.Run(t.Context(), driver.Text("x"))
		wantErr(t, err, driver.ErrClosed)
		_ = p.open(driver.SessionConfig{}).fails(t, driver.ErrClosed)
	})
}

func TestSilentAgentGetsOneGraceForAllItsSessions(t *testing.T) {
	playBoth(t, everything, driver.Options{CancelGrace: time.Second}, func(t *testing.T, p *puppet) {
		for _, id := range []string{"a", "b", "c"} {
			p.prompt(t.Context(), p.session(id, driver.SessionConfig{}))
		}
		opening := p.open(driver.SessionConfig{})
		p.expect(acp.MethodSessionNew)
		began := time.Now()
		if err := p.agent.Close(); err != nil {
			t.Error(err)
		}
		same(t, time.Second, time.Since(began))
		_ = opening.fails(t, driver.ErrClosed)
	})
}

func TestEndedContextHurriesACloseUnderWay(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		patient := begin(p.agent.Close)
		same(t, false, isClosed(patient.done))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		go func() { _, _ = driver.ShutdownAll(ctx, p.agent) }()
		patient.must(t)
	})
}

func TestSessionCloseLeavesTheAgentUsable(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		turn, prompt := p.prompt(t.Context(), s)
		closing := begin(func() error { return s.Close(t.Context()) })
		p.expect(acp.MethodSessionCancel)
		p.end(prompt, acp.StopCancelled)
		p.answer(acp.MethodSessionClose, `{}`)
		closing.must(t)
		_ = start(turn.Wait).fails(t, driver.ErrClosed)
		same(t, true, isClosed(s.Done()))
		p.session("next", driver.SessionConfig{})
		if p.say("s", "crossing"); strings.Contains(p.logged(), "WARN") {
			t.Errorf("the log is %q, want no warning", p.logged())
		}
	})
}

func TestBrokenConnectionFailsEveryWaitingCallAtOnce(t *testing.T) {
	for want, breakIt := range map[error]func(*puppet){
		driver.ErrDisconnected:   (*puppet).hangUp,
		driver.ErrMessageTooDeep: func(p *puppet) { p.in <- []byte(`{"id":1,"result":` + strings.Repeat("[", 1e6)) },
	} {
		t.Run(want.Error(), func(t *testing.T) {
			playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
				gate, asked := make(chan struct{}), make(chan context.Context, 1)
				defer close(gate)
				s := p.session("s", driver.SessionConfig{Permission: allowWhen(gate, asked)})
				turn, _ := p.prompt(t.Context(), s)
				opening := p.open(driver.SessionConfig{})
				p.ask(0, "s", allKinds)
				breakIt(p)
				_ = start(turn.Wait).fails(t, want)
				_ = opening.fails(t, want)
				wantErr(t, (<-asked).Err(), context.Canceled)
				wantErr(t, p.agent.Err(), want)
				same(t, true, isClosed(p.agent.Done()) && isClosed(s.Done()))
			})
		})
	}
}

func TestPanicInTheHandshakeShutsTheConnectionDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet(t)
		defer func() { same(t, true, recover() == "boom" && isClosed(p.closed)) }()
		_, _ = driver.Connect(t.Context(), p, &driver.Options{Meta: func(context.Context, driver.MetaRequest) json.RawMessage { panic("boom") }})
	})
}

func TestFailedHandshakeShutsTheConnectionDown(t *testing.T) {
	for answer, want := range map[string]error{
		`{"protocolVersion":2}`: driver.ErrUnsupported,
		`{}`:                    driver.ErrProtocol,
		``:                      context.DeadlineExceeded,
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPuppet(t)
			connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), p, nil) })
			if answer != "" {
				p.answer(acp.MethodInitialize, answer)
			}
			<-connect.done
			timeout, ok := errors.AsType[*driver.TimeoutError](connect.fails(t, want))
			if answer == "" && (!ok || timeout.Kind != driver.TimeoutStart) {
				t.Errorf("error = %v, want the start timeout", connect.err)
			}
			same(t, true, isClosed(p.closed))
		})
	}
}

func TestSecondSessionCloseHonoursItsContext(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		first := begin(func() error { return s.Close(t.Context()) })
		p.expect(acp.MethodSessionClose)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_ = begin(func() error { return s.Close(ctx) }).fails(t, context.Canceled)
		_ = first.fails(t, context.Canceled)
	})
}

func TestShutdownAllFromAHookWaitsOneGraceForThatHook(t *testing.T) {
	var took time.Duration
	opts := driver.Options{CancelGrace: time.Second, OnNotification: func(m driver.VendorMessage) {
		began := time.Now()
		_, _ = driver.ShutdownAll(context.Background(), m.Agent)
		took = time.Since(began)
	}}
	playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
		p.send(`"method":"_x"`)
		time.Sleep(time.Minute)
		synctest.Wait()
		same(t, time.Second, took)
	})
}
