package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// v2 is ACP v2 as of its Preview.
type v2 struct {
	stdio bool // the agent starts MCP servers, which in v1 every agent does
}

// The kinds of update that v1 lacks.
const (
	kindUserMessage    acp.UpdateKind = "user_message"
	kindAgentMessage   acp.UpdateKind = "agent_message"
	kindAgentThought   acp.UpdateKind = "agent_thought"
	kindState          acp.UpdateKind = "state_update"
	kindToolContent    acp.UpdateKind = "tool_call_content_chunk"
	kindTerminal       acp.UpdateKind = "terminal_update"
	kindTerminalOutput acp.UpdateKind = "terminal_output_chunk"
	kindReplayComplete acp.UpdateKind = "replay_complete"
)

// Request never adds an idempotencyKey to a prompt. Given a key again, Claude
// runs the prompt again, and Codex never says that it is idle.
func (d v2) Request(method string, params []byte) (_ string, _ []byte, err error) {
	switch method {
	case acp.MethodAuthenticate:
		method = "auth/login"
	case acp.MethodLogout:
		method = "auth/logout"
	case acp.MethodSessionLoad:
		return d.Request(acp.MethodSessionResume, with(params, "replayFrom", []byte(`{"type":"start"}`)))
	case acp.MethodSessionNew, acp.MethodSessionResume, ext.MethodFork:
		params = withEach(params, "mcpServers", func(server []byte) []byte {
			if kind := text(server, "type"); kind != "" && kind != "stdio" {
				return server
			}
			if !d.stdio {
				err = fmt.Errorf("%w: the agent does not offer MCP over stdio, which server %q needs", errors.ErrUnsupported, text(server, "name"))
			}
			return with(server, "type", quote("stdio"))
		})
	case acp.MethodSessionSetConfigOption:
		if at(params, "type") == nil {
			params = with(params, "type", quote("id"))
		}
	case acp.MethodSessionPrompt:
		if string(at(params, "prompt")) == "[]" {
			err = errors.New("the prompt is empty, which ACP v2 does not allow")
		}
	}
	return method, params, err
}

func (v2) Result(method string, result []byte) []byte {
	switch method {
	case acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume, ext.MethodFork, acp.MethodSessionSetConfigOption:
		// v2 has no requests that would choose from these lists.
		return configOptions(with(with(result, "modes", nil), "models", nil))
	}
	return result
}

// configOptions translates the list of that name in an object.
func configOptions(object []byte) []byte {
	group := func(g []byte) []byte { return renamed(g, "groupId", "group") }
	return withEach(object, "configOptions", func(option []byte) []byte {
		return withEach(renamed(option, "configId", "id"), "options", group)
	})
}

func (v2) ResultKey(method string) string {
	if method == acp.MethodSessionPrompt {
		return "messageId"
	}
	return V1{}.ResultKey(method)
}

func (v2) Steer() (string, []byte) { return acp.MethodSessionPrompt, nil }

func (v2) RawKinds() []acp.UpdateKind {
	return []acp.UpdateKind{acp.KindToolCallUpdate, acp.KindConfigOptionUpdate}
}

var otherKind = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"sessionUpdate"\s*:\s*"\w+"`) })

func (v2) MayEndTurn(text []byte) bool {
	return bytes.Contains(text, []byte(kindState)) || bytes.Contains(text, []byte(acp.MethodSessionUpdate)) && !otherKind().Match(text)
}

func (v2) NewSession(sink Sink, cfg Config) Session { return &v2Session{sink: sink, cfg: cfg} }
