package mcpconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/settings"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// An entry is one server as it is written. Other members are other programs'.
type entry struct {
	Type     string                     `json:"type"`
	Disabled bool                       `json:"disabled"`
	Command  string                     `json:"command"`
	Args     []settings.Scalar          `json:"args"`
	Env      map[string]settings.Scalar `json:"env"`
	URL      string                     `json:"url"`
	HTTPURL  string                     `json:"httpUrl"` // Gemini's
	Headers  map[string]settings.Scalar `json:"headers"`

	// ACP has no place for these, and a server would differ without them.
	Cwd     string `json:"cwd"`
	EnvFile string `json:"envFile"`

	variables settings.Expander
}

// add skips a server that is disabled.
func (c *Config) add(name string, data []byte) error {
	var e entry
	err := json.Unmarshal(data, &e)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q cannot be a JSON %s", cmp.Or(wrong.Field, name), wrong.Value)
	}
	if err != nil || e.Disabled {
		return err
	}
	server, err := e.server(name)
	if err := e.variables.Err(); err != nil {
		return err
	}
	c.Servers = append(c.Servers, server)
	c.Secrets = append(c.Secrets, slices.DeleteFunc(e.variables.Values, isOrdinary)...)
	return err
}

// isOrdinary reports whether redacting a value would spoil ordinary text: it is
// very short, or is a directory such as HOME, with which many paths begin.
func isOrdinary(value string) bool {
	info, err := os.Stat(value)
	return len(value) < redact.MinSecret || err == nil && info.IsDir() && filepath.IsAbs(value)
}

func (e *entry) server(name string) (acp.MCPServer, error) {
	address := e.variables.Expand(cmp.Or(e.HTTPURL, e.URL))
	switch kind := strings.ToLower(e.Type); {
	case e.Cwd != "" || e.EnvFile != "":
		return nil, errors.New(`ACP cannot pass on "cwd" or "envFile"; use "env", or a wrapper script`)
	case (e.Command == "") == (address == ""):
		return nil, errors.New(`give either "command" or "url"`)
	case e.Command == "":
		return e.remote(name, kind, address)
	case kind != "" && kind != "stdio":
		return nil, fmt.Errorf(`a server with a "command" has the type "stdio", not %q`, e.Type)
	}
	server := &acp.MCPServerStdio{Name: name, Command: e.variables.Expand(e.Command)}
	for _, arg := range e.Args {
		server.Args = append(server.Args, e.variables.Expand(string(arg)))
	}
	for _, key := range slices.Sorted(maps.Keys(e.Env)) {
		server.Env = append(server.Env, acp.EnvVariable{Name: key, Value: e.variables.ExpandValue(string(e.Env[key]))})
	}
	return server, nil
}

func (e *entry) remote(name, kind, address string) (acp.MCPServer, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New(`"url" must be an http or https address`)
	}
	var headers []acp.HTTPHeader
	for _, key := range slices.Sorted(maps.Keys(e.Headers)) {
		headers = append(headers, acp.HTTPHeader{Name: key, Value: e.variables.ExpandValue(string(e.Headers[key]))})
	}
	// With no type, clients try both transports. ACP wants one named, and by
	// convention an SSE endpoint ends in /sse.
	if kind == "" && e.HTTPURL == "" && strings.HasSuffix(strings.TrimSuffix(parsed.Path, "/"), "/sse") {
		kind = "sse"
	}
	switch kind {
	case "sse":
		return &acp.MCPServerSSE{Name: name, URL: address, Headers: headers}, nil
	case "", "http", "streamable-http", "streamable_http", "streamablehttp":
		return &acp.MCPServerHTTP{Name: name, URL: address, Headers: headers}, nil
	}
	return nil, fmt.Errorf(`a server with a "url" has the type "http" or "sse", not %q`, e.Type)
}
