package mcpconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// Read returns the servers in the file at path that are not disabled, sorted
// by name. An error names the file, and the line or the server; it quotes no
// value that may be a secret.
func Read(path string) ([]acp.MCPServer, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	servers, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return servers, nil
}

func parse(text string) ([]acp.MCPServer, error) {
	var file struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	err := json.Unmarshal([]byte(text), &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", strings.Count(text[:max(0, syntax.Offset-1)], "\n")+1, err)
	}
	if err != nil || file.Servers == nil {
		return nil, errors.New(`there is no "mcpServers" object at the top`)
	}
	var servers []acp.MCPServer
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		server, err := parseServer(name, file.Servers[name])
		if err != nil {
			return nil, fmt.Errorf("server %q: %w", name, err)
		}
		if server != nil {
			servers = append(servers, server)
		}
	}
	return servers, nil
}
