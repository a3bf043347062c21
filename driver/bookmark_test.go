package driver_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func forgetfulStub(t *testing.T, efforts ...string) *stubtest.Stub {
	return stubtest.New(t, stubagent.Scenario{
		Store: t.TempDir(), ForgetSettings: true,
		ConfigOptions: []stubagent.ConfigOption{{ID: "effort", Values: efforts}},
		Turn:          stubagent.Steps{stubagent.Say("${mode} ${model} ${session.options.effort}")},
	})
}

func TestABookmarkRestoresASessionInAnotherProcess(t *testing.T) {
	forEachVersion(t, func(t *testing.T, version int) {
		const token = "sk-0123456789abcdefghij"
		stub := forgetfulStub(t, "low", "high/"+token)
		server := &acp.MCPServerHTTP{Name: "tools", URL: "https://tools.invalid", Headers: []acp.HTTPHeader{{Name: "Authorization", Value: "Bearer " + token}}}
		cfg := driver.SessionConfig{Dir: t.TempDir(), Mode: "ask", Model: "stub-large", MCPServers: []acp.MCPServer{server}}
		first := stub.Start(&driver.Options{Protocol: version})
		before, err := first.NewSession(t.Context(), cfg)
		same(t, nil, err)
		same(t, nil, before.SetOption(t.Context(), "effort", "high/"+token))
		stub.Kill()
		<-first.Done()

		stored, err := json.Marshal(before.Bookmark())
		same(t, nil, err)
		if strings.Contains(string(stored), token) || strings.Contains(string(stored), server.URL) {
			t.Errorf("the bookmark holds a secret: %s", stored)
		}
		var b driver.Bookmark
		same(t, nil, json.Unmarshal(stored, &b))
		second := stub.Start(&driver.Options{Protocol: version})
		after, err := second.RestoreSession(t.Context(), b, driver.SessionConfig{MCPServers: cfg.MCPServers})
		same(t, nil, err)
		result, err := after.Run(t.Context(), driver.Text("settings"))
		same(t, nil, err)
		same(t, "ask stub-large high/"+token, result.Text)
		same(t, b, after.Bookmark())

		b.SessionID = "session-9"
		_, err = second.RestoreSession(t.Context(), b, driver.SessionConfig{})
		wantErr(t, err, driver.ErrSessionNotFound)
	})
}

// rooted returns an absolute Unix path as this system spells one.
func rooted(path string) string { return filepath.VolumeName(os.TempDir()) + filepath.FromSlash(path) }

func TestTheSampleBookmarkIsRestoredOrRefused(t *testing.T) {
	sample, err := os.ReadFile("testdata/bookmark-v1.json")
	same(t, nil, err)
	for _, dir := range []string{"/src/app", "/src/lib"} {
		sample = bytes.ReplaceAll(sample, []byte(strconv.Quote(dir)), []byte(strconv.Quote(rooted(dir))))
	}
	agent := forgetfulStub(t, "low", "high").Connect(nil)
	s, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: rooted("/src/app")})
	same(t, nil, err)
	same(t, nil, s.Close(t.Context()))
	restore := func(old, replacement string, cfg driver.SessionConfig) (*driver.Session, error) {
		var b driver.Bookmark
		same(t, nil, json.Unmarshal([]byte(strings.Replace(string(sample), old, replacement, 1)), &b))
		return agent.RestoreSession(t.Context(), b, cfg)
	}
	// A session that stayed open after a failure would make the next one ErrBusy.
	for _, c := range [][3]string{
		{`: 1`, `: 2`, "has version 2"},
		{`: 1`, `: 0`, "lacks its version"},
		{`"stubagent"`, `"other"`, `belongs to the agent "other"`},
		{`"ask"`, `"plan"`, `does not offer the mode "plan"`},
		{`"stub-large"`, `"retired"`, `does not offer the model "retired"`},
		{`"high"`, `"max"`, `does not offer the effort "max"`},
		{`"effort"`, `"speed"`, `does not offer the option "speed"`},
	} {
		if _, err := restore(c[0], c[1], driver.SessionConfig{}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s the error is %v, want %q", c[1], err, c[2])
		}
	}

	s, err = restore("", "", driver.SessionConfig{})
	same(t, nil, err)
	again, _ := json.Marshal(s.Bookmark())
	sameJSON(t, string(sample), again)
	same(t, nil, s.Close(t.Context()))

	s, err = restore(`"high"`, `"max"`, driver.SessionConfig{Dir: rooted("/moved"), Model: "stub-small"})
	same(t, nil, err)
	same(t, driver.Bookmark{
		Version: 1, Agent: "stubagent", SessionID: s.ID(), Dir: rooted("/moved"), Mode: "ask", Model: "stub-small",
		Options: map[acp.SessionConfigID]string{"effort": "low"},
	}, s.Bookmark())
}

func TestRestoringChoosesAgainWhatAnotherChoiceReset(t *testing.T) {
	options := func(model, effort string) string {
		const option = `{"id":%q,"name":"","type":"select","currentValue":%q,"options":[{"value":"a","name":""},{"value":"b","name":""}]}`
		return fmt.Sprintf(`{"configOptions":[`+option+`,`+option+`]}`, "model", model, "effort", effort)
	}
	for _, stubborn := range []bool{false, true} {
		play(t, `"agentCapabilities":{"loadSession":true}`, driver.Options{}, func(t *testing.T, p *puppet) {
			b := driver.Bookmark{Version: 1, SessionID: "s", Dir: "/src", Model: "b", Options: map[acp.SessionConfigID]string{"effort": "b"}}
			restoring := start(func() (*driver.Session, error) { return p.agent.RestoreSession(t.Context(), b, driver.SessionConfig{}) })
			p.answer(acp.MethodSessionLoad, options("a", "a"))
			for round := 0; round == 0 || stubborn && !isClosed(restoring.done); round++ {
				p.answer(acp.MethodSessionSetConfigOption, options("b", "a"))
				p.answer(acp.MethodSessionSetConfigOption, options("a", "b"))
			}
			if stubborn {
				_ = restoring.fails(t, driver.ErrNotApplied)
				return
			}
			p.answer(acp.MethodSessionSetConfigOption, options("b", "b"))
			same(t, b, restoring.must(t).Bookmark())
			p.update("s", "config_option_update", strings.Trim(options("a", "b"), "{}"))
			same(t, true, strings.Contains(p.logged(), "the agent changed a setting"))
		})
	}
}

func TestNoSuchSessionIsOneError(t *testing.T) {
	internal := func(details string) string {
		return fmt.Sprintf(`{"code":-32603,"message":"Internal error","data":{"details":%q}}`, details)
	}
	const vague = `{"code":-32603,"message":"Internal error: OpenCode service failure","data":{"service":"session"}}`
	for name, c := range map[string]struct {
		answer, listed string
		want           bool
	}{
		"the standard code":  {`{"code":-32002,"message":"Resource not found"}`, "", true},
		"with the id":        {`{"code":-32002,"message":"Resource not found","data":{"uri":"session:s1"}}`, "", true},
		"another resource":   {`{"code":-32002,"message":"Resource not found","data":{"uri":"/app"}}`, "", false},
		"Codex":              {internal("no rollout found for thread id s1"), "", true},
		"Gemini":             {internal(`Invalid session identifier "s1".`), "", true},
		"Gemini, with none":  {internal("No previous sessions found for this project."), "", true},
		"pi":                 {`{"code":-32602,"message":"Invalid params","data":"Unknown sessionId: s1"}`, "", true},
		"OpenCode":           {vague, `"result":{"sessions":[{"sessionId":"s2","cwd":"/app"}]}`, true},
		"OpenCode has it":    {vague, `"result":{"sessions":[{"sessionId":"s1","cwd":"/app"}]}`, false},
		"OpenCode is broken": {vague, `"error":` + vague, false},
		"a missing program":  {internal("session s1: command not found"), "", false},
		"a full disk":        {internal("ENOSPC: no space left on device"), "", false},
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
				opening := start(func() (*driver.Session, error) {
					return p.agent.ReopenSession(t.Context(), "s1", driver.SessionConfig{Dir: "/app"})
				})
				p.refuse(p.expect(acp.MethodSessionResume), acp.CodeResourceNotFound) // the load decides
				p.send(`"id":%s,"error":%s`, p.expect(acp.MethodSessionLoad).ID, c.answer)
				if c.listed != "" {
					p.send(`"id":%s,%s`, p.expect(acp.MethodSessionList).ID, c.listed)
				}
				same(t, c.want, errors.Is(opening.fails(t, acp.ErrResourceNotFound), driver.ErrSessionNotFound))
			})
		})
	}
}
