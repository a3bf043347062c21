package driver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/plain"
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
	values := a.secrets.values
	for _, secret := range found {
		values = append(values, transcript.Spellings(secret)...)
	}
	slices.SortFunc(values, func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) })
	a.secrets.values = slices.Compact(values)
}

// redact keeps control sequences, unless one stands inside a secret, which
// whoever drops them later would put together again.
func (a *Agent) redact(text string) string {
	text = a.secrets.hide(text)
	if bare := printable(text); bare != text {
		if hidden := a.secrets.hide(bare); hidden != bare {
			return hidden
		}
	}
	return text
}

func (s *secrets) hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, transcript.Redacted)
	}
	return transcript.RedactURLs(text)
}

// redactReply cleans, in place, an error that answers a request, ours or the agent's.
func (a *Agent) redactReply(reply *acp.Error) {
	reply.Message, reply.Data = printable(a.redact(reply.Message)), a.redactData(reply.Data)
}

// redactData cleans each string as it reads once decoded, since JSON has many
// ways to spell a character. What is not JSON is dropped.
func (a *Agent) redactData(data json.RawMessage) json.RawMessage {
	if len(data) == 0 {
		return nil
	}
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	var out bytes.Buffer
	in, cleaned := jsontext.NewDecoder(bytes.NewBuffer(data), lenient...), jsontext.NewEncoder(&out, lenient...)
	for {
		token, err := in.ReadToken()
		if err != nil {
			return nil
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			text := token.String()
			if clean := printable(a.redact(text)); clean != text {
				token = jsontext.String(clean)
			}
		}
		if cleaned.WriteToken(token) != nil {
			return nil
		}
		if in.StackDepth() == 0 {
			return bytes.TrimSpace(out.Bytes())
		}
	}
}

// printable keeps an agent's text from commanding a terminal that an error is
// printed to.
func printable(text string) string { return plain.Strip(text) }

// mcpSettings returns, as pairs for learn, all that may hold a credential.
func mcpSettings(servers []acp.MCPServer) (pairs []string) {
	for _, server := range servers {
		var of struct {
			URL     string
			Args    []string
			Env     []acp.EnvVariable
			Headers []acp.HTTPHeader
		}
		switch s := server.(type) {
		case *acp.MCPServerStdio:
			of.Args, of.Env = s.Args, s.Env
		case *acp.MCPServerHTTP:
			of.URL, of.Headers = s.URL, s.Headers
		case *acp.MCPServerSSE:
			of.URL, of.Headers = s.URL, s.Headers
		case *acp.UnknownMCPServer:
			_ = json.Unmarshal(s.Raw, &of) // it may have these members, or not
		}
		pairs = append(append(pairs, "url="+of.URL), transcript.ArgumentPairs(of.Args)...)
		for _, v := range of.Env {
			pairs = append(pairs, v.Name+"="+v.Value)
		}
		for _, h := range of.Headers {
			pairs = append(pairs, h.Name+"="+h.Value)
		}
	}
	return pairs
}
