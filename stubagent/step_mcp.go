package stubagent

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/stubagent/internal/mcpclient"
)

// CallTool calls a tool of one of the session's MCP servers, over plain HTTP
// (no TLS) or stdio. It connects for each call. The answer is the server's
// response, so the tool's text is ${answer.result.content.0.text}.
//
// A failure does not end the stub, but it fails the [Tool] that the step is
// in. If the tool itself failed, ${answer.result.isError} is true. Any other
// failure is in ${answer.error.message}.
type CallTool struct {
	Server    string // the server's name; by default the first server
	Name      string
	Arguments JSON
	As        string
}

func (c CallTool) check() error { return required("name", c.Name) }

func (c CallTool) run(s *script) error {
	ctx, name := s.waitContext(), s.text(c.Server)
	var server, answer jsontext.Value
	s.withSession(s.sessionID, func(known *session) {
		for _, offered := range known.mcpServers {
			if server == nil && (name == "" || textAt(offered, "name") == name) {
				server = offered
			}
		}
	})
	err := fmt.Errorf("the session has no MCP server %q", name)
	if server != nil {
		answer, err = mcpclient.Call(ctx, server, s.dir(), s.text(c.Name), s.json(cmp.Or(c.Arguments, "{}")))
	}
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	s.keepOutcome(c.As, answer, err)
	return nil
}
