package driver

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/transcript"
)

// secrets holds the credentials that an agent was given, to keep them out of
// the errors and logs that quote it.
type secrets struct {
	mu     sync.Mutex
	values []string // longest first, so that none is left half hidden
}

// learn notes the credentials among NAME=value pairs.
func (a *Agent) learn(pairs []string) {
	found := transcript.Credentials(pairs)
	if a.record != nil {
		a.record.Secrets(found...)
	}
	a.secrets.mu.Lock()
	defer a.secrets.mu.Unlock()
	values := append(a.secrets.values, found...)
	slices.SortFunc(values, func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) })
	a.secrets.values = slices.Compact(values)
}

func (a *Agent) redact(text string) string {
	a.secrets.mu.Lock()
	defer a.secrets.mu.Unlock()
	for _, value := range a.secrets.values {
		text = strings.ReplaceAll(text, value, "[redacted]")
	}
	return text
}

// redactReply cleans, in place, an error that the agent answered with.
func (a *Agent) redactReply(err error) {
	if reply, ok := errors.AsType[*acp.Error](err); ok {
		reply.Message = printable(a.redact(reply.Message))
		if reply.Data = json.RawMessage(a.redact(string(reply.Data))); !json.Valid(reply.Data) {
			reply.Data = nil
		}
	}
}

// printable keeps an agent's text from commanding a terminal that an error is
// printed to.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func mcpSettings(servers []acp.MCPServer) (pairs []string) {
	var headers []acp.HTTPHeader
	for _, server := range servers {
		switch s := server.(type) {
		case *acp.MCPServerStdio:
			for _, v := range s.Env {
				pairs = append(pairs, v.Name+"="+v.Value)
			}
		case *acp.MCPServerHTTP:
			headers, pairs = append(headers, s.Headers...), append(pairs, "url="+s.URL)
		case *acp.MCPServerSSE:
			headers, pairs = append(headers, s.Headers...), append(pairs, "url="+s.URL)
		}
	}
	for _, h := range headers {
		pairs = append(pairs, h.Name+"="+h.Value)
	}
	return pairs
}
