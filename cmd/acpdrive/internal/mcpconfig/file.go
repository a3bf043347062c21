package mcpconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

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
	// Settings files allow comments and trailing commas. The newline ends a last comment.
	data, err := hujson.Standardize([]byte(strings.TrimRight(text, "\r\n") + "\n"))
	if err != nil {
		// The rest of an "invalid literal" quotes it, and it may be a key.
		message, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "literal: ")
		if strings.HasSuffix(message, "invalid ") {
			message += `value: text needs "quotes", and a backslash in it another before it`
		}
		return nil, errors.New(message)
	}
	if json.Unmarshal(data, &file) != nil || file.Servers == nil {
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
