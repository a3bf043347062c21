package driver_test

import (
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestASessionCannotTakeOverTheMCPServerOfAnother(t *testing.T) {
	const offers = `"agentCapabilities":{"mcpCapabilities":{"http":true}},"agentInfo":{"version":"1","name":`
	with := func(dir, path string) driver.SessionConfig {
		return driver.SessionConfig{Dir: dir, MCPServers: []acp.MCPServer{&acp.MCPServerHTTP{Name: "host", URL: "http://127.0.0.1/" + path}}}
	}
	play(t, offers+`"another"}`, driver.Options{}, func(_ *testing.T, p *puppet) {
		p.session("a", with("/one", "a"))
		p.session("b", with("/one", "b"))
	})
	play(t, offers+`"OpenCode"}`, driver.Options{}, func(t *testing.T, p *puppet) {
		p.session("a", with("/one", "a"))
		p.session("alike", with("/one", "a"))
		elsewhere := p.session("elsewhere", with("/two", "b"))
		_ = p.open(with("/one", "b")).fails(t, driver.ErrUnsupported)
		p.expectSilence()

		same(t, nil, elsewhere.Close(t.Context()))
		first := p.open(with("/two", "c"))
		request := p.expect(acp.MethodSessionNew)
		p.session("overtaking", with("/two", "d"))
		p.reply(request, `{"sessionId":"first"}`)
		_ = first.fails(t, driver.ErrUnsupported)
	})
}
