package stubagent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Scenarios and the usual handlers are written in the terms of ACP v1. This file
// translates requests and their answers once v2 is agreed, and v2_update.go updates.

// objectOf returns the members of JSON, or nil if it is no object.
func objectOf(value jsontext.Value) object {
	if value.Kind() != '{' || !value.IsValid(lenient) {
		return nil
	}
	o := object{}
	for name, member := range parts(value) {
		o[name] = member
	}
	return o
}

func (o object) rename(from, to string) {
	if value, ok := o[from]; ok {
		delete(o, from)
		o[to] = value
	}
}

// eachObject applies change to the objects in the list of that name.
func (o object) eachObject(name string, change func(object)) {
	list := encode(o[name])
	if list.Kind() != '[' {
		return
	}
	items, changed := parts(list), []jsontext.Value{}
	for i := range len(items) {
		item := items[fmt.Sprint(i)]
		if inner := objectOf(item); inner != nil {
			change(inner)
			item = encode(inner)
		}
		changed = append(changed, item)
	}
	o[name] = changed
}

// asksForV2 reports whether the stub takes up an initialize's offer of v2.
func (s *script) asksForV2() bool {
	p := s.exchange.Params
	return textAt(p, "protocolVersion") == "2" && offered(p, "info") && cmp.Or(s.scenario.ProtocolVersion, 2) == 2
}

// helloV2 turns the result of initialize into that of v2.
func (a *agent) helloV2(hello object) object {
	v1 := encode(hello["agentCapabilities"])
	flags := func(path string, names ...string) object {
		set := object{}
		for _, name := range names {
			if offered(v1, path+"."+name) {
				set[name] = object{}
			}
		}
		return set
	}
	session := flags("sessionCapabilities", "delete", "additionalDirectories", "fork")
	session["prompt"], session["mcp"] = flags("promptCapabilities", "image", "audio", "embeddedContext"), flags("mcpCapabilities", "http").with("stdio", object{})
	if path := "sessionCapabilities.systemPrompt"; offered(v1, path) {
		session["systemPrompt"] = valueAt(v1, path)
	}
	offers := object{"session": session}
	if offered(v1, "_meta") {
		offers["_meta"] = valueAt(v1, "_meta")
	}
	hello.eachObject("authMethods", func(m object) { m.rename("id", "methodId"); m["type"] = "agent" })
	return object{"protocolVersion": 2, "info": hello["agentInfo"], "capabilities": offers, "authMethods": hello["authMethods"]}
}

// methodInV1 returns the name by which scenarios know a message of v2, and reports
// whether v2 has its method.
func methodInV1(m message) (name string, exists bool) {
	switch m.Method {
	case "auth/login":
		return "authenticate", true
	case "auth/logout":
		return "logout", true
	case methodResume:
		if offered(m.Params, "replayFrom") {
			return methodLoad, true
		}
	case "authenticate", "logout", methodLoad, "session/set_mode", methodSteer:
		return m.Method, false
	}
	return m.Method, true
}

// inEveryV2 reports whether v2 makes a capability of v1 part of its baseline.
func inEveryV2(capability string) bool {
	return slices.Contains([]string{"loadSession", "auth.logout", "sessionCapabilities.resume", "sessionCapabilities.list", "sessionCapabilities.close"}, capability)
}

// checkV2 refuses parameters that only v1 allows.
func checkV2(e *exchange) error {
	switch {
	case e.Method == methodPrompt && len(e.params.Prompt) == 0:
		return errors.New("the prompt is empty")
	case e.Method == "session/set_config_option" && valueAt(e.Params, "type") == nil:
		return errors.New(`"type" is required`)
	case e.Method == methodLoad && textAt(e.Params, "replayFrom.type") != "start":
		return errors.New("a replay can only be from the start")
	}
	for _, server := range e.params.MCPServers {
		if kind := textAt(server, "type"); kind != "stdio" && kind != "http" {
			return fmt.Errorf("an MCP server has the type %q", kind)
		}
	}
	return nil
}

func stateV2(state string) object { return object{"sessionUpdate": "state_update", "state": state} }

// answerV2 returns the frames that stand for a response of v1.
func (a *agent) answerV2(e *exchange, response message) []byte {
	result := objectOf(response.Result)
	var before []byte
	switch {
	case e.accepted.Load():
		idle := stateV2("idle")
		for name, value := range result {
			idle[name] = value
		}
		if response.Error != nil {
			idle["stopReason"], idle["error"] = "error", response.Error
		}
		return a.updateFrame(e.sessionID, encode(idle))
	case result == nil:
	case e.Method == methodPrompt: // cancelled while it was queued
		response.Result, response.Error = nil, encode(refusal(codeCancelled, "Request cancelled"))
	case e.Method == methodLoad, e.Method == methodResume:
		if e.Method == methodLoad {
			before = a.updateFrame(e.sessionID, encode(object{"sessionUpdate": "replay_complete"}))
		}
		before = append(before, a.updateFrame(e.sessionID, encode(stateV2("idle")))...)
		fallthrough
	case e.Method == methodNew, e.Method == methodFork, e.Method == "session/set_config_option":
		delete(result, "modes")
		optionsV2(result)
		response.Result = encode(result)
	}
	return append(before, a.frame(response)...)
}

func optionsV2(o object) {
	o.eachObject("configOptions", func(option object) {
		option.rename("id", "configId")
		option.eachObject("options", func(group object) { group.rename("group", "groupId") })
	})
}

// acceptance returns the echo of a prompt, and the answer that says it was taken.
func (a *agent) acceptance(e *exchange) []byte {
	id := fmt.Sprint("prompt-", e.position)
	echo := a.updateFrame(e.sessionID, encode(object{"sessionUpdate": "user_message", "messageId": id, "content": e.params.Prompt}))
	return append(echo, a.frame(message{ID: a.responseID(e), Result: encode(object{"messageId": id})})...)
}

// accept begins a turn, unless v1 is spoken or the turn has begun.
func (a *agent) accept(e *exchange) error {
	if !a.v2.Load() || e.accepted.Load() {
		return nil
	}
	return a.withOutput(func() error {
		e.accepted.Store(true)
		return a.put(append(a.acceptance(e), a.updateFrame(e.sessionID, encode(stateV2("running")))...))
	})
}

// takePrompt accepts a prompt that need not wait, and reports whether it has joined
// a running turn as a steer.
func (a *agent) takePrompt(e *exchange) (joined bool, err error) {
	if !a.v2.Load() {
		return false, nil
	}
	if len(e.queuedAfter) == 0 {
		return false, a.accept(e)
	}
	err = a.withOutput(func() error { // so that the turn cannot end before the answer
		if joined = a.addSteer(e); !joined {
			return nil
		}
		a.settle(e)
		return a.put(a.acceptance(e))
	})
	return joined, err
}

// askPermission asks about a call, and returns the client's answer.
func (s *script) askPermission(call object, options []object) (jsontext.Value, error) {
	const method = "session/request_permission"
	if !s.v2.Load() {
		return s.ask(s.open, method, object{"toolCall": call, "options": options})
	}
	if s.tool == nil {
		s.exchange.messages.Add(1)
	}
	report := func(state string) error {
		if !s.exchange.accepted.Load() || s.exchange.answered.Load() {
			return nil
		}
		return s.write(s.updateFrame(s.sessionID, encode(stateV2(state))))
	}
	if err := report("requires_action"); err != nil {
		return nil, err
	}
	answer, err := s.ask(s.open, method, object{"title": call["title"], "subject": object{"type": "tool_call", "toolCall": call}, "options": options})
	return answer, cmp.Or(err, report("running"))
}
