package driver_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestCredentialsInMCPSettingsStayOutOfErrorsAndLogs(t *testing.T) {
	env := func(value string) acp.MCPServer {
		return &acp.MCPServerStdio{Name: "m", Command: "/m", Env: []acp.EnvVariable{{Name: "DB_PASSWORD", Value: value}}}
	}
	args := func(args ...string) acp.MCPServer { return &acp.MCPServerStdio{Name: "m", Command: "/m", Args: args} }
	at := func(url string) acp.MCPServer { return &acp.MCPServerHTTP{Name: "m", URL: url} }
	bearer := []acp.HTTPHeader{{Name: "Authorization", Value: "Bearer hunter2"}}
	for name, c := range map[string]struct {
		server acp.MCPServer
		quoted string // inside a JSON string
	}{
		"variable":             {env("hunter2"), "hunter2"},
		"header":               {&acp.MCPServerHTTP{Name: "m", URL: "https://m.invalid", Headers: bearer}, "hunter2"},
		"SSE header":           {&acp.MCPServerSSE{Name: "m", URL: "https://m.invalid", Headers: bearer}, "Bearer hunter2"},
		"parameter":            {at("https://m.invalid/?v=1&api_key=hunter2&w=2"), "hunter2"},
		"parameter, as given":  {at("https://m.invalid/?token=hunter%32"), "hunter%32"},
		"parameter, decoded":   {at("https://m.invalid/?token=hunter%32"), "hunter2"},
		"password, as given":   {at("https://u:hunter%402@m.invalid"), "hunter%402"},
		"token for a user":     {at("https://hunter2@m.invalid"), "https://hunter2@m.invalid"},
		"flag":                 {args("-v", "--api-key", "hunter2"), "hunter2"},
		"flag with its value":  {args("--token=hunter2"), "hunter2"},
		"header in a flag":     {args("--header", "Authorization: Bearer hunter2"), "hunter2"},
		"URL in a flag":        {args("--db=postgres://u:hunter2@db/x"), "hunter2"},
		"escaped":              {env(`hunter2"x`), `hunter2\"x`},
		"escaped twice":        {env(`hunter2"x`), `hunter2\\\"x`},
		"escaped for HTML":     {env(`hunter2&x`), `hunter2\\u0026x`},
		"escaped without need": {env("hunter2/é"), `hunter2\/\u00e9`},
		"partly coloured":      {env("hunter2"), `hunter\u001b[1m2`},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
				opening := p.open(driver.SessionConfig{MCPServers: []acp.MCPServer{c.server}})
				request := p.expect(acp.MethodSessionNew)
				if !strings.Contains(c.quoted, `\`) {
					p.raw("failed: " + c.quoted) // noise is not decoded
				}
				p.send(`"id":%s,"error":{"code":-32603,"message":"no: %[2]s","data":{"%[2]s":["failed: %[2]s"]}}`, request.ID, c.quoted)
				if told := opening.fails(t).Error() + p.logged(); strings.Contains(told, "hunter") || strings.Count(told, "[redacted]") < 3 {
					t.Error(told)
				}
			})
		})
	}
}

func TestAnAgentsErrorLosesItsControlSequencesAndNothingElse(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{MCPServers: []acp.MCPServer{
			&acp.MCPServerStdio{Name: "m", Command: "/m", Args: []string{"--log", "verbose", "--key-file", "/etc/key", "--pass", "12345678"}},
		}})
		p.send(`"id":%s,"error":{"code":-32603,"message":"\u001b[31mred\u001b[0m\u001b]0;title\u0007\r\n\tverbose\u0000 /etc/key",`+
			`"data":{"z":"%s2Jbad","a":[1.50,12345678,null,true]}}`, p.expect(acp.MethodSessionNew).ID, "\u009b")
		reply, _ := errors.AsType[*acp.Error](opening.fails(t, acp.ErrInternal))
		same(t, "red\n\tverbose /etc/key", reply.Message)
		same(t, `{"z":"bad","a":[1.50,"[redacted]",null,true]}`, string(reply.Data))
	})
}

func TestAnyMCPHeaderAndListedSecretsAreRedacted(t *testing.T) {
	playBoth(t, everything, driver.Options{Secrets: []string{"4711"}}, func(t *testing.T, p *puppet) {
		opening := p.open(driver.SessionConfig{MCPServers: []acp.MCPServer{
			&acp.MCPServerHTTP{Name: "m", URL: "https://m.invalid", Headers: []acp.HTTPHeader{{Name: "X-Tenant", Value: "hunter2"}}},
		}})
		p.send(`"id":%s,"error":{"code":-32603,"message":"hunter2 4711"}`, p.expect(acp.MethodSessionNew).ID)
		reply, _ := errors.AsType[*acp.Error](opening.fails(t, acp.ErrInternal))
		same(t, "[redacted] [redacted]", reply.Message)
	})
}

func TestSecretsOfClosedSessionsAreNotKeptForEver(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		with := func(n int) driver.SessionConfig {
			headers := []acp.HTTPHeader{{Name: "Authorization", Value: fmt.Sprintf("token-%03d", n)}}
			return driver.SessionConfig{MCPServers: []acp.MCPServer{&acp.MCPServerHTTP{Name: "m", URL: "https://m.invalid", Headers: headers}}}
		}
		p.session("open", with(999))
		s := p.session("closed", with(998))
		closing := begin(func() error { return s.Close(t.Context()) })
		p.answer(acp.MethodSessionClose, "{}")
		closing.must(t)
		var reply *acp.Error
		for n := range 100 {
			opening := p.open(with(n))
			p.send(`"id":%s,"error":{"code":-32603,"message":"token-999 token-998 token-000 token-098"}`, p.expect(acp.MethodSessionNew).ID)
			reply, _ = errors.AsType[*acp.Error](opening.fails(t, acp.ErrInternal))
		}
		same(t, "[redacted] token-998 token-000 [redacted]", reply.Message)
	})
}
