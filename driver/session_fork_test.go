package driver_test

import (
	"context"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

const forks = `"agentCapabilities":{"sessionCapabilities":{"fork":{},"close":{}}}`

func fork(ctx context.Context, s *driver.Session, cfg driver.SessionConfig) *pending[*driver.Session] {
	return start(func() (*driver.Session, error) { return s.Fork(ctx, cfg) })
}

func modesAt(current string) string {
	return `"modes":{"currentModeId":"` + current + `","availableModes":[{"id":"plan","name":""},{"id":"code","name":""}]}`
}

func TestAForkTakesItsReplayAndItsParentsSettings(t *testing.T) {
	play(t, forks, driver.Options{}, func(t *testing.T, p *puppet) {
		parent := p.sessionWith(`{"sessionId":"s",`+modesAt("plan")+`}`, driver.SessionConfig{Dir: "/src"})
		var seen diary
		forking := fork(t.Context(), parent, driver.SessionConfig{OnUpdate: seen.note})
		request := p.expect("session/fork")
		sameJSON(t, `{"sessionId":"s","cwd":"/src","mcpServers":[]}`, request.Params)
		p.say("f", "old")
		p.reply(request, `{"sessionId":"f",`+modesAt("code")+`}`)
		sameJSON(t, `{"sessionId":"f","modeId":"plan"}`, p.answer(acp.MethodSessionSetMode, `{}`).Params)
		child := forking.must(t)
		same(t, driver.OriginForked, child.Origin())

		turn, prompt := p.prompt(t.Context(), child)
		_ = fork(t.Context(), child, driver.SessionConfig{}).fails(t, driver.ErrBusy)
		p.say("f", "new")
		p.end(prompt, acp.StopEndTurn)
		same(t, "new", start(turn.Wait).must(t).Text)
		same(t, []string{"old replayed", "new in turn"}, seen.read())
		p.hangUp()
	})
}

func TestAForkThatOpensTooLateIsClosed(t *testing.T) {
	playBoth(t, forks, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, cancel := context.WithCancel(t.Context())
		forking := fork(ctx, p.session("s", driver.SessionConfig{}), driver.SessionConfig{})
		request := p.expect("session/fork")
		cancel()
		_ = forking.fails(t, context.Canceled)
		p.expect(acp.MethodCancelRequest)
		p.reply(request, `{"sessionId":"f"}`)
		sameJSON(t, `{"sessionId":"f"}`, p.answer(acp.MethodSessionClose, `{}`).Params)
		p.hangUp()
	})
}
