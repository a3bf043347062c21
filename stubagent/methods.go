package stubagent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/acp"
)

// params holds the members that the stub reads, of whichever method.
type params struct {
	SessionID             string           `json:"sessionId"`
	RequestID             jsontext.Value   `json:"requestId"`
	MethodID              string           `json:"methodId"`
	Cwd                   string           `json:"cwd"`
	AdditionalDirectories []string         `json:"additionalDirectories"`
	MCPServers            []jsontext.Value `json:"mcpServers"`
	Prompt                []jsontext.Value `json:"prompt"`
	Cursor                string           `json:"cursor"`
	ModeID                string           `json:"modeId"`
	ConfigID              string           `json:"configId"`
	Value                 jsontext.Value   `json:"value"`
}

// text joins the text blocks of a prompt, one a line.
func (p params) text() string {
	var texts []string
	for _, block := range p.Prompt {
		if textAt(block, "type") == "text" {
			texts = append(texts, textAt(block, "text"))
		}
	}
	return strings.Join(texts, "\n")
}

const stableCapabilities = `{"loadSession":true,` +
	`"promptCapabilities":{"image":true,"audio":true,"embeddedContext":true},` +
	`"mcpCapabilities":{"http":true,"sse":true},` +
	`"sessionCapabilities":{"list":{},"delete":{},"additionalDirectories":{},"resume":{},"close":{},` +
	`"systemPrompt":{"mode":{"override":{}}}},` +
	`"auth":{"logout":{}}}`

// A method is the usual handling of a request.
type method struct {
	capability string // without which it does not exist
	required   string // members, separated by spaces
	needsOpen  bool   // its session must be open
	// handle returns a result, or an error that may be an *rpcError.
	handle func(*script) (object, error)
}

func usual(name string) (method, bool) {
	switch name {
	case methodInitialize:
		return method{required: "protocolVersion", handle: (*script).initialize}, true
	case "authenticate":
		return method{required: "methodId", handle: (*script).authenticate}, true
	case "logout":
		return method{capability: "auth.logout", handle: (*script).logout}, true
	case methodNew:
		return method{required: "cwd mcpServers", handle: (*script).newSession}, true
	case methodLoad:
		return method{capability: "loadSession", required: "sessionId cwd mcpServers", handle: (*script).loadSession}, true
	case methodResume:
		return method{capability: "sessionCapabilities.resume", required: "sessionId cwd", handle: (*script).resumeSession}, true
	case methodFork:
		return method{capability: "sessionCapabilities.fork", required: "sessionId cwd", handle: (*script).forkSession}, true
	case methodSteer:
		return method{required: "sessionId prompt", needsOpen: true, handle: (*script).steer}, true
	case methodList:
		return method{capability: "sessionCapabilities.list", handle: (*script).listSessions}, true
	case "session/close":
		return method{capability: "sessionCapabilities.close", required: "sessionId", needsOpen: true, handle: (*script).closeSession}, true
	case "session/delete":
		return method{capability: "sessionCapabilities.delete", required: "sessionId", handle: (*script).deleteSession}, true
	case "session/set_mode":
		return method{required: "sessionId modeId", needsOpen: true, handle: (*script).setMode}, true
	case "session/set_config_option":
		return method{required: "sessionId configId value", needsOpen: true, handle: (*script).setConfigOption}, true
	case methodPrompt:
		return method{required: "sessionId prompt", needsOpen: true, handle: (*script).endTurn}, true
	}
	return method{}, false
}

func (e *rpcError) Error() string { return e.Message }

// mayWait reports whether the usual handling of e must stay off the reader.
func (a *agent) mayWait(e *exchange) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch e.Method {
	case "session/close", "session/delete":
		return len(a.turnsBefore(e)) > 0
	case methodLoad, methodFork:
		s := a.session(e.sessionID)
		return s != nil && len(a.past(s)) > 0
	}
	return false
}

func (a *agent) capabilities() jsontext.Value {
	offers := stableCapabilities
	if a.scenario.Fork || a.scenario.ReplayOnFork {
		offers = strings.Replace(offers, `"resume":{}`, `"resume":{},"fork":{}`, 1)
	}
	return jsontext.Value(cmp.Or(a.scenario.Capabilities, JSON(offers)))
}

func (a *agent) clientOffers(capability string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.v2.Load() && offered(a.client, "clientCapabilities."+capability)
}

func (a *agent) checkAuth(e *exchange) *rpcError {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e.Method == a.scenario.RequireAuth && !a.authenticated {
		return refusal(codeAuth, "Authentication required")
	}
	return nil
}

// checkRequest refuses what a client must not send, so that its tests notice.
func (a *agent) checkRequest(e *exchange) *rpcError {
	m, known := usual(e.Method)
	a.mu.Lock()
	session := a.session(e.sessionID)
	initialized, open := a.client != nil, session != nil && session.open
	a.mu.Unlock()
	if a.v2.Load() {
		if m.required = strings.TrimSuffix(m.required, " mcpServers"); inEveryV2(m.capability) {
			m.capability = ""
		}
	}
	if !known || e.onlyInV1 || e.Method == methodSteer && !a.scenario.Steering || m.capability != "" && !offered(a.capabilities(), m.capability) {
		return refusal(codeNoMethod, "Method not found: %s", e.Method)
	}
	if err := a.checkParams(e, m); err != nil {
		return refusal(codeBadParams, "Invalid params: %v", err)
	}
	if !initialized {
		return refusal(codeInvalid, "Invalid request: %s before initialize", e.Method)
	}
	if m.needsOpen && !open {
		return noSession(e.sessionID)
	}
	return nil
}

func noSession(id string) *rpcError {
	return refusal(codeNotFound, "Resource not found: session %q", id)
}

func (a *agent) checkParams(e *exchange, m method) error {
	if e.badParams != nil {
		return e.badParams
	}
	for name := range strings.FieldsSeq(m.required) {
		if value := valueAt(e.Params, name); value == nil || value.Kind() == 'n' {
			return fmt.Errorf("%q is required", name)
		}
	}
	dirs := e.params.AdditionalDirectories
	if e.params.Cwd != "" || strings.Contains(m.required, "cwd") {
		dirs = append(slices.Clip(dirs), e.params.Cwd)
	}
	for _, dir := range dirs {
		if !isAbs(dir) {
			return fmt.Errorf("%q is not an absolute path", dir)
		}
	}
	for _, capability := range capabilitiesUsed(e) {
		if !offered(a.capabilities(), capability) {
			return fmt.Errorf("the agent does not offer %s", capability)
		}
	}
	if a.v2.Load() {
		return checkV2(e)
	}
	return nil
}

func capabilitiesUsed(e *exchange) []string {
	var used []string
	if len(e.params.AdditionalDirectories) > 0 {
		used = append(used, "sessionCapabilities.additionalDirectories")
	}
	if e.Method != methodPrompt && offered(e.Params, "systemPrompt") {
		used = append(used, "sessionCapabilities.systemPrompt")
		if textAt(e.Params, "systemPrompt.mode") == "override" {
			used = append(used, "sessionCapabilities.systemPrompt.mode.override")
		}
	}
	for _, item := range slices.Concat(e.params.Prompt, e.params.MCPServers) {
		switch kind := textAt(item, "type"); kind {
		case "image", "audio":
			used = append(used, "promptCapabilities."+kind)
		case "resource":
			used = append(used, "promptCapabilities.embeddedContext")
		case "http", "sse":
			used = append(used, "mcpCapabilities."+kind)
		}
	}
	return used
}

// proceed gives a request its usual handling, unless it has been answered.
func (s *script) proceed() error {
	e := s.exchange
	if e.answered.Load() || e.ID == nil {
		return nil
	}
	// Only a scripted request reaches this point unchecked.
	if _, scripted := s.scenario.On[e.Method]; scripted {
		if failure := s.checkRequest(e); failure != nil {
			return s.answer(e, nil, failure)
		}
	}
	m, _ := usual(e.Method)
	result, err := m.handle(s)
	if e.answered.Load() { // by the handler itself
		return err
	}
	if failure, ok := errors.AsType[*rpcError](err); ok || err == nil {
		return s.answer(e, result, failure)
	}
	return err
}

func (a *agent) authMethods() []acp.AuthMethodID {
	if len(a.scenario.AuthMethods) == 0 {
		return []acp.AuthMethodID{"stub"}
	}
	return a.scenario.AuthMethods
}

func (s *script) initialize() (object, error) {
	var methods []object
	for _, id := range s.authMethods() {
		methods = append(methods, object{"id": id, "name": id})
	}
	result := object{
		"protocolVersion":   cmp.Or(s.scenario.ProtocolVersion, 1),
		"agentCapabilities": s.capabilities(),
		"authMethods":       methods,
		"agentInfo":         object{"name": "stubagent", "title": "Stub agent", "version": "1"},
	}
	if s.asksForV2() {
		s.v2.Store(true)
		return s.helloV2(result), nil
	}
	if s.scenario.Steering {
		result["_meta"] = object{"steering": object{"supported": true}}
	}
	return result, nil
}

func (s *script) authenticate() (object, error) {
	if id := s.exchange.params.MethodID; !slices.Contains(s.authMethods(), acp.AuthMethodID(id)) {
		return nil, refusal(codeBadParams, "Invalid params: no authentication method %q", id)
	}
	return s.setAuthenticated(true)
}

func (s *script) logout() (object, error) { return s.setAuthenticated(false) }

func (s *script) setAuthenticated(to bool) (object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.authenticated = to
	return object{}, nil
}

func (s *script) endTurn() (object, error) {
	if err := s.playSteers(); err != nil {
		return nil, err
	}
	if s.exchange.wasCancelled() && !s.scenario.IgnoreCancel {
		return object{"stopReason": "cancelled"}, nil
	}
	return object{"stopReason": "end_turn"}, nil
}
