package mcpconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/settings"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// A Config is what a file of settings says about MCP.
type Config struct {
	// Servers are those that are not disabled, sorted by name.
	Servers []acp.MCPServer
	// Secrets are the values that the servers took from the environment.
	Secrets []string
}

// Read reads the file at path. An error names the file, and the line or the
// server; it quotes no value that may be a secret.
func Read(path string) (c Config, err error) {
	text, err := userfile.Read(path)
	if err != nil {
		return c, err
	}
	if err := c.parse(text); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *Config) parse(text string) error {
	var file struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	data, err := settings.JSON(text)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, &file) != nil || file.Servers == nil {
		return errors.New(`there is no "mcpServers" object at the top`)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if err := c.add(name, file.Servers[name]); err != nil {
			return fmt.Errorf("server %q: %w", name, err)
		}
	}
	return nil
}
