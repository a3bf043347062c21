package driver_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// forEachVersion runs a test once for each version of ACP.
func forEachVersion(t *testing.T, test func(t *testing.T, version int)) {
	t.Helper()
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) { test(t, version) })
	}
}

// playBoth is play in each version. The test is written in the terms of v1.
func playBoth(t *testing.T, offers string, opts driver.Options, test func(*testing.T, *puppet)) {
	t.Helper()
	forEachVersion(t, func(t *testing.T, version int) {
		opts.Protocol = version
		play(t, offers, opts, test)
	})
}

// A v2Wire stands between a puppet's test and an agent's side of ACP v2. Nil
// changes nothing.
type v2Wire struct {
	prompts  []*v2Prompt // that the test has read, and not yet answered
	messages int
}

type v2Prompt struct {
	id, session     string // as JSON
	accepted, steer bool
}

type members map[string]json.RawMessage

func membersOf(data json.RawMessage) (m members) {
	_ = json.Unmarshal(data, &m)
	return m
}

func (m members) String() string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]json.RawMessage(m)); err != nil {
		panic(err)
	}
	return strings.TrimSpace(out.String())
}

func (m members) set(name, format string, args ...any) { m[name] = fmt.Appendf(nil, format, args...) }

func helloV2(v1 string) string {
	hello := membersOf([]byte(v1))
	offers := membersOf(hello["agentCapabilities"])
	session := members{}
	for name, value := range membersOf(offers["sessionCapabilities"]) {
		session[name] = value
	}
	flags := strings.NewReplacer("true", "{}", "false", "null")
	if prompt := offers["promptCapabilities"]; prompt != nil {
		session.set("prompt", "%s", flags.Replace(string(prompt)))
	}
	if session.set("mcp", `{"stdio":{}}`); offers["mcpCapabilities"] != nil {
		session.set("mcp", `{"stdio":{},"http":{}}`)
	}
	delete(hello, "agentCapabilities")
	hello.set("protocolVersion", "2")
	hello.set("info", `{"name":"puppet","version":"1"}`)
	hello.set("capabilities", `{"session":%s}`, session)
	return strings.ReplaceAll(hello.String(), `"id":`, `"methodId":`)
}

// read gives a frame of the client's its name in v1.
func (w *v2Wire) read(f frame) frame {
	if w == nil {
		return f
	}
	switch params := membersOf(f.Params); {
	case f.Method == "auth/login":
		f.Method = acp.MethodAuthenticate
	case f.Method == "auth/logout":
		f.Method = acp.MethodLogout
	case f.Method == acp.MethodSessionResume && params["replayFrom"] != nil:
		f.Method = acp.MethodSessionLoad
	case f.Method == acp.MethodSessionPrompt:
		w.prompts = append(w.prompts, &v2Prompt{id: string(f.ID), session: string(params["sessionId"])})
	}
	return f
}

// steer makes the last prompt a steer, which the test answers with an outcome.
func (w *v2Wire) steer() { w.prompts[len(w.prompts)-1].steer = true }

func updateLine(session, update string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":` + session + `,"update":` + update + `}}`
}

func (p *v2Prompt) accept() []string {
	p.accepted = true
	return []string{
		updateLine(p.session, `{"sessionUpdate":"user_message","messageId":"p`+p.id+`","content":[{"type":"text","text":"echo"}]}`),
		`{"jsonrpc":"2.0","id":` + p.id + `,"result":{"messageId":"p` + p.id + `"}}`,
		updateLine(p.session, `{"sessionUpdate":"state_update","state":"running"}`),
	}
}

// translate returns the lines of v2 for one of v1. A prompt is accepted before the
// agent's next message, unless that refuses it.
func (w *v2Wire) translate(line string) (lines []string) {
	m := membersOf([]byte(line))
	if w == nil || m == nil {
		return []string{line}
	}
	answered := slices.IndexFunc(w.prompts, func(p *v2Prompt) bool { return m["method"] == nil && p.id == string(m["id"]) })
	for i, p := range w.prompts {
		if !p.accepted && !p.steer && (i != answered || m["error"] == nil) {
			lines = append(lines, p.accept()...)
			w.messages++
		}
	}
	params := membersOf(m["params"])
	switch update := membersOf(params["update"]); {
	case answered >= 0:
		p := w.prompts[answered]
		w.prompts = slices.Delete(w.prompts, answered, answered+1)
		if p.steer && m["error"] == nil {
			w.messages++
			return append(lines, p.accept()...)
		} else if !p.accepted {
			break
		}
		idle := membersOf(m["result"])
		if idle == nil {
			idle = members{"stopReason": []byte(`"error"`), "error": m["error"]}
		}
		idle.set("sessionUpdate", `"state_update"`)
		idle.set("state", `"idle"`)
		return append(lines, updateLine(p.session, idle.String()))
	case update != nil:
		switch kind := string(update["sessionUpdate"]); {
		case kind == `"tool_call"`:
			update.set("sessionUpdate", `"tool_call_update"`)
		case strings.HasSuffix(kind, `_chunk"`) && update["messageId"] == nil:
			update.set("messageId", `"m%d"`, w.messages)
		}
		params.set("update", "%s", update)
		m.set("params", "%s", params)
	case params["toolCall"] != nil:
		params.set("title", `""`)
		params.set("subject", `{"type":"tool_call","toolCall":%s}`, params["toolCall"])
		delete(params, "toolCall")
		m.set("params", "%s", params)
	}
	line = m.String()
	if before, options, ok := strings.Cut(line, `"configOptions":`); ok {
		line = before + `"configOptions":` + strings.NewReplacer(`"id":"`, `"configId":"`, `"group":`, `"groupId":`).Replace(options)
	}
	return append(lines, line)
}
