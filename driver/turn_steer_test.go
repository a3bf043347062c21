package driver_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

const steers = `"_meta":{"steering":{"supported":true}}`

func (p *puppet) steer(ctx context.Context, turn *driver.Turn) (*pending[struct{}], frame) {
	p.t.Helper()
	steering := begin(func() error { return turn.Steer(ctx, driver.Text("left")) })
	if p.v2 != nil {
		defer p.v2.steer()
		return steering, p.expect(acp.MethodSessionPrompt)
	}
	return steering, p.expect("_session/steering")
}

func TestASteerJoinsItsTurn(t *testing.T) {
	forEachVersion(t, func(t *testing.T, version int) {
		agent := stubtest.New(t, stubagent.Scenario{
			Steering: true,
			Turn:     stubagent.Steps{stubagent.AwaitSteer{}, stubagent.Say("got ${answer.text}")},
		}).Start(&driver.Options{Protocol: version})
		if version == 1 {
			sameJSON(t, `{"steering":{"supported":true}}`, agent.Capabilities().HandshakeMeta)
		}
		s, err := agent.NewSession(t.Context(), driver.SessionConfig{})
		same(t, nil, err)
		turn, err := s.Prompt(t.Context(), driver.Text("go"))
		same(t, nil, err)
		same(t, nil, turn.Steer(t.Context(), driver.Text("left")))
		result, err := turn.Wait()
		same(t, nil, err)
		same(t, "got left", result.Text)
		wantErr(t, turn.Steer(t.Context(), driver.Text("late")), driver.ErrNotSteered)
	})
}

func TestASteerStartsAMessageAndNeverATurn(t *testing.T) {
	play(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		p.say("s", "Wait")
		steering, steer := p.steer(t.Context(), turn)
		sameJSON(t, `{"sessionId":"s","prompt":[{"type":"text","text":"left"}],"_meta":{"steering":{"idleBehavior":"promptRequired"}}}`, steer.Params)
		p.reply(steer, `{"outcome":"injected"}`)
		steering.must(t)
		p.say("s", "Steered")
		p.end(prompt, acp.StopEndTurn)
		same(t, []string{"Wait", "Steered"}, start(turn.Wait).must(t).Messages)
	})
}

func TestASteerThatCrossesTheTurnsEnd(t *testing.T) {
	for outcome, want := range map[string]error{
		"injected": nil, "promptRequired": driver.ErrNotSteered, "failed": driver.ErrNotSteered,
		"startedNewTurn": driver.ErrNotSteered, "queued": driver.ErrProtocol,
	} {
		t.Run(outcome, func(t *testing.T) {
			play(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
				s := p.session("s", driver.SessionConfig{Permission: driver.AllowAll()})
				turn, prompt := p.prompt(t.Context(), s)
				steering, steer := p.steer(t.Context(), turn)
				p.end(prompt, acp.StopEndTurn)

				// No later turn can take the steer, and no other steer is sent.
				_, err := s.Prompt(t.Context(), driver.Text("next"))
				wantErr(t, err, driver.ErrBusy)
				wantErr(t, turn.Steer(t.Context(), driver.Text("right")), driver.ErrNotSteered)

				p.reply(steer, fmt.Sprintf(`{"outcome":%q}`, outcome))
				if _, err := steering.now(t); !errors.Is(err, want) {
					t.Errorf("Steer = %v, want %v", err, want)
				}
				same(t, true, start(turn.Wait).must(t).Completed())
				if outcome == "startedNewTurn" {
					p.expect(acp.MethodSessionCancel)
					p.ask(0, "s", allKinds)
					same(t, "cancelled", p.outcome())
				}
				p.prompt(t.Context(), s)
				p.hangUp()
			})
		})
	}
}

func TestAnUnansweredSteerHoldsTheTurnForOneGrace(t *testing.T) {
	playBoth(t, steers, driver.Options{CancelGrace: time.Second}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		steering, steer := p.steer(t.Context(), turn)
		p.end(prompt, acp.StopEndTurn)
		time.Sleep(time.Second)
		same(t, true, start(turn.Wait).must(t).Completed())
		same(t, false, errors.Is(steering.fails(t), driver.ErrNotSteered)) // nobody knows
		p.reply(steer, `{"outcome":"startedNewTurn"}`)
		p.expect(acp.MethodSessionCancel)
	})
}

func TestASteerEndsWithItsContextOrItsAgent(t *testing.T) {
	playBoth(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, _ := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		ctx, cancel := context.WithCancel(t.Context())
		steering, _ := p.steer(ctx, turn)
		cancel()
		_ = steering.fails(t, context.Canceled)
		steering, _ = p.steer(t.Context(), turn)
		p.hangUp()
		_ = steering.fails(t, driver.ErrDisconnected)
	})
}

func TestACancelledTurnTakesNoSteer(t *testing.T) {
	playBoth(t, steers, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		turn.Cancel()
		p.expect(acp.MethodSessionCancel)
		wantErr(t, turn.Steer(t.Context(), driver.Text("left")), driver.ErrNotSteered)
		p.expectSilence()
		p.end(prompt, acp.StopCancelled)
	})
}

func TestExtensionsThatAreNotOfferedAreNotSent(t *testing.T) {
	play(t, `"_meta":{"steering":{"supported":false}},"agentCapabilities":{"sessionCapabilities":{"fork":null}}`, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		_, err := s.Fork(t.Context(), driver.SessionConfig{})
		wantErr(t, err, driver.ErrUnsupported)
		turn, prompt := p.prompt(t.Context(), s)
		wantErr(t, turn.Steer(t.Context(), driver.Text("left")), driver.ErrUnsupported)
		p.expectSilence()
		p.end(prompt, acp.StopEndTurn)
	})
}
