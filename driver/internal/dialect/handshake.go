package dialect

import (
	"errors"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// Latest is the newest version that has a dialect.
const Latest = 2

// Hello returns the parameters of an initialize that asks for a version. Agents
// of v1 understand them too. It asks for v1 if the client hosts files or
// terminals, which later versions lack.
func Hello(hello *acp.InitializeRequest, version int) (params []byte, asked int, err error) {
	c := hello.ClientCapabilities
	if params, err = acp.Marshal(hello); err != nil || version < 2 || c.Terminal || c.FS.ReadTextFile {
		return params, 1, err
	}
	var offers builder
	if c.Auth.Terminal {
		offers = offers.add("auth", []byte(`{"terminal":{}}`))
	}
	offers = offers.add("elicitation", at(params, "clientCapabilities", "elicitation")).add("_meta", at(params, "clientCapabilities", "_meta"))
	params = with(with(params, "info", at(params, "clientInfo")), "capabilities", offers.done())
	return with(params, "protocolVersion", []byte("2")), 2, nil
}

// An Agreement is the outcome of initialize.
type Agreement struct {
	Dialect
	// Hello is the agent's answer in the terms of v1, but for its ProtocolVersion.
	Hello acp.InitializeResponse
	ext.Offers
}

// Agree reads the result of initialize. It goes by the result's shape, because
// some agents of v1 repeat whatever version they were asked for. If the agent
// speaks another version, the error matches [errors.ErrUnsupported].
func Agree(result []byte, asked int) (*Agreement, error) {
	a := &Agreement{Dialect: V1{}, Offers: ext.ReadOffers(result)}
	if err := acp.Unmarshal(result, &a.Hello); err != nil {
		return nil, err
	}
	switch version := a.Hello.ProtocolVersion; {
	case version == 2 && asked == 2 && isObject(at(result, "info")):
		return agreeV2(result)
	case version == 1 || version == int64(asked):
		a.Hello.ProtocolVersion = 1
		return a, nil
	default:
		return nil, fmt.Errorf("%w: the agent speaks ACP version %d, and this client speaks version %d", errors.ErrUnsupported, version, asked)
	}
}

func agreeV2(result []byte) (*Agreement, error) {
	session := at(result, "capabilities", "session")
	has := func(keys ...string) bool { return isObject(at(session, keys...)) }
	a := &Agreement{Dialect: v2{stdio: has("mcp", "stdio")}, Offers: ext.Offers{Steering: has(), Fork: has("fork")}}
	offers := builder(nil).add("sessionCapabilities", session).add("_meta", at(result, "capabilities", "_meta"))
	result = with(withEach(renamed(result, "info", "agentInfo"), "authMethods", authMethod), "agentCapabilities", offers.done())
	if err := acp.Unmarshal(result, &a.Hello); err != nil {
		return nil, err
	}
	c := &a.Hello.AgentCapabilities
	c.PromptCapabilities = acp.PromptCapabilities{Image: has("prompt", "image"), Audio: has("prompt", "audio"), EmbeddedContext: has("prompt", "embeddedContext")}
	c.MCPCapabilities.HTTP = has("mcp", "http")
	if c.LoadSession = has(); c.LoadSession {
		s, always := &c.SessionCapabilities, &acp.Capability{}
		s.List, s.Resume, s.Close = always, always, always
	}
	if len(a.Hello.AuthMethods) > 0 {
		c.Auth.Logout = &acp.Capability{}
	}
	return a, nil
}

func authMethod(method []byte) []byte {
	if text(method, "type") == "agent" {
		method = with(method, "type", nil)
	}
	if list := at(method, "env"); isList(list) {
		var env builder
		for variable := range items(list) {
			env = env.add(text(variable, "name"), at(variable, "value"))
		}
		method = with(method, "env", env.done())
	}
	return renamed(method, "methodId", "id")
}
