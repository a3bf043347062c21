package driver_test

import (
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

const (
	servesHTTP = `"agentCapabilities":{"mcpCapabilities":{"http":true},"sessionCapabilities":{"fork":{}}},"agentInfo":{"version":"1","name":`
	openCode   = servesHTTP + `"OpenCode"}`
)

func withServer(dir, path string, headers ...acp.HTTPHeader) driver.SessionConfig {
	return driver.SessionConfig{Dir: dir, MCPServers: []acp.MCPServer{&acp.MCPServerHTTP{Name: "host", URL: "http://127.0.0.1/" + path, Headers: headers}}}
}

func (p *puppet) takesATurn(s *driver.Session) {
	turn, prompt := p.prompt(p.t.Context(), s)
	p.end(prompt, acp.StopEndTurn)
	start(turn.Wait).must(p.t)
}

func TestSessionsThatReplaceNoMCPServerAreLeftAlone(t *testing.T) {
	play(t, servesHTTP+`"another"}`, driver.Options{}, func(_ *testing.T, p *puppet) {
		a := p.session("a", withServer("/one", "a"))
		p.session("b", withServer("/one", "b"))
		p.takesATurn(a)
	})
	play(t, openCode, driver.Options{}, func(t *testing.T, p *puppet) {
		a := p.session("a", withServer("/one", "a"))
		p.session("alike", withServer("/one", "a"))
		same(t, nil, p.session("elsewhere", withServer("/two", "b")).Close(t.Context()))
		failing := withServer("/two", "c")
		failing.OnUpdate = func(driver.SessionUpdate) { panic("broken") }
		failed := p.session("failed", failing)
		p.say("failed", "Hello.")
		<-failed.Done()
		p.takesATurn(p.session("next", withServer("/two", "d")))
		p.takesATurn(a)
		same(t, false, strings.Contains(p.logged(), "replaced"))
	})
}

func TestASessionWhoseMCPServerWasReplacedIsTold(t *testing.T) {
	play(t, openCode, driver.Options{}, func(t *testing.T, p *puppet) {
		a := p.session("a", withServer("/one", "a"))
		p.session("header", withServer("/one", "a", acp.HTTPHeader{Name: "X-Run", Value: "2"}))
		same(t, true, strings.Contains(p.logged(), "replaced"))
		p.takesATurn(a)

		b := p.session("b", withServer("/one", "b")) // as in a program that never closes a session
		p.takesATurn(b)
		same(t, nil, b.Close(t.Context()))
		_, err := a.Prompt(t.Context(), driver.Text("go"))
		wantErr(t, err, driver.ErrUnsupported)
		p.expectSilence()

		p.session("back", withServer("/one", "a"))
		p.takesATurn(a)
	})
}

func TestOfSessionsThatOpenAtOnceTheLastHasItsMCPServer(t *testing.T) {
	play(t, openCode, driver.Options{}, func(t *testing.T, p *puppet) {
		last := p.open(withServer("/one", "a"))
		request := p.expect(acp.MethodSessionNew)
		first := p.session("first", withServer("/one", "b"))
		p.reply(request, `{"sessionId":"last"}`)
		p.takesATurn(last.must(t))
		_, err := first.Prompt(t.Context(), driver.Text("go"))
		wantErr(t, err, driver.ErrUnsupported)
	})
}

func TestTheMCPServerOfATurnOrOfAParentIsNotReplaced(t *testing.T) {
	play(t, openCode, driver.Options{}, func(t *testing.T, p *puppet) {
		a := p.session("a", withServer("/one", "a"))
		_ = start(func() (*driver.Session, error) { return a.Fork(t.Context(), withServer("/one", "b")) }).fails(t, driver.ErrUnsupported)
		p.prompt(t.Context(), a)
		_ = p.open(withServer("/one", "b")).fails(t, driver.ErrUnsupported)
		p.expectSilence()
		p.session("alike", withServer("/one", "a"))
	})
}
