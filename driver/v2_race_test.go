package driver_test

import (
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// These tests cross the idle of ACP v2 with answers, cancellations and steers.

// act plays steps such as "echo accept running say idle" for one prompt.
func (p *puppet) act(prompt frame, steps string) {
	id := "u" + string(prompt.ID)
	for step := range strings.FieldsSeq(steps) {
		map[string]func(){
			"echo":      func() { p.whole("user_message", id, "go") },
			"accept":    func() { p.accept(prompt, id) },
			"running":   p.running,
			"say":       func() { p.chunk("m"+id, "hi") },
			"idle":      func() { p.idle(acp.StopEndTurn) },
			"snapshot":  func() { p.idle("") },
			"cancelled": func() { p.idle(acp.StopCancelled) },
			"fail":      func() { p.idle(acp.StopError, `,"error":{"code":-32603,"message":"no model"}`) },
			"wait":      func() { time.Sleep(time.Hour) },
		}[step]()
	}
}

func TestAnIdleBeforeTheAnswerNeverHangsATurn(t *testing.T) {
	for steps, want := range map[string]error{
		"running say idle accept":                        driver.ErrProtocol,
		"running say idle echo accept":                   driver.ErrProtocol,
		"echo say idle accept":                           nil,
		"echo fail accept":                               acp.ErrInternal,
		"running fail accept echo":                       acp.ErrInternal,
		"accept fail":                                    acp.ErrInternal,
		"idle echo accept running wait say idle":         nil,
		"running idle running echo accept wait say idle": nil,
		"snapshot echo accept wait running say idle":     nil,
	} {
		t.Run(steps, func(t *testing.T) {
			playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
				s := p.session("s", driver.SessionConfig{})
				for range 2 { // the second time, the idle looks like a repeat
					turn, prompt := p.prompt(t.Context(), s)
					p.act(prompt, steps+" wait")
					if want == nil {
						same(t, "hi", start(turn.Wait).must(t).Text)
					} else {
						_ = start(turn.Wait).fails(t, want)
					}
					for len(p.out) > 0 {
						p.expect(acp.MethodSessionCancel)
					}
				}
			})
		})
	}
}

func TestAnIdleBeforeASteersAnswerIsNotLost(t *testing.T) {
	for steps, want := range map[string]error{
		"idle accept":                   driver.ErrProtocol,
		"idle echo running fail accept": acp.ErrInternal,
	} {
		t.Run(steps, func(t *testing.T) {
			playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
				turn := p.working(p.session("s", driver.SessionConfig{}))
				steering := begin(func() error { return turn.Steer(t.Context(), driver.Text("left")) })
				p.act(p.expect(acp.MethodSessionPrompt), steps+" wait")
				steering.must(t)
				_ = start(turn.Wait).fails(t, want)
			})
		})
	}
}

func TestAMessageThatIsTakenAfterACancelIsCancelledToo(t *testing.T) {
	for _, steer := range []bool{false, true} {
		playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
			turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
			if p.running(); steer {
				p.act(prompt, "accept")
				begin(func() error { return turn.Steer(t.Context(), driver.Text("left")) })
				prompt = p.expect(acp.MethodSessionPrompt)
			}
			turn.Cancel()
			p.expect(acp.MethodSessionCancel)
			p.act(prompt, "cancelled echo accept running")
			p.expect(acp.MethodSessionCancel)
			p.act(prompt, "cancelled")
			same(t, acp.StopCancelled, start(turn.Wait).must(t).StopReason)
		})
	}
}

func TestAnAgentThatStopsBeforeItAnswersIsNotUnresponsive(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		turn.Cancel()
		time.Sleep(time.Second)
		p.act(prompt, "cancelled accept wait")
		same(t, acp.StopCancelled, start(turn.Wait).must(t).StopReason)
	})
}

func TestTheLateAnswerToACancelDoesNotEndTheNextTurn(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		turn := p.working(s)
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		p.result(turn) // which crossed the cancel
		turn, prompt := p.prompt(t.Context(), s)
		p.act(prompt, "accept cancelled running say idle")
		r := start(turn.Wait).must(t)
		same(t, []any{true, "hi"}, []any{r.Completed(), r.Text})
	})
}

func TestQuestionsAreServedAgainOnceAnUnresponsiveAgentIsIdle(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn := p.working(p.session("s", driver.SessionConfig{Permission: driver.AllowAll()}))
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		time.Sleep(time.Hour)
		_ = start(turn.Wait).fails(t, driver.ErrUnresponsive)
		same(t, "cancelled", p.askAbout("null"))
		p.act(frame{}, "cancelled wait running")
		same(t, "once", p.askAbout("null"))
	})
}

func TestRepeatedIdlesDoNotMakeAMessageNew(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		var d diary
		turn := p.working(p.session("s", driver.SessionConfig{OnUpdate: d.note}))
		p.chunk("m", "once")
		p.result(turn)
		p.act(frame{}, "idle idle idle")
		p.whole("agent_message", "m", "once")
		same(t, []string{"once in turn"}, d.read())
	})
}
