package driver

import (
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// checkSharedServers refuses an MCP server that would take the calls of another
// session's. self is cfg's own session, or nil if that is not open yet.
func (a *Agent) checkSharedServers(cfg prepared, self *Session) error {
	if len(cfg.MCPServers) == 0 || !ext.SharesServers(a.Info().Name) {
		return nil
	}
	a.mu.Lock()
	others := a.sessions.All()
	a.mu.Unlock()
	urls := serverURLs(cfg.MCPServers)
	for _, other := range others {
		if other == self || other.cfg.Dir != cfg.Dir || other.Err() != nil {
			continue
		}
		for name, url := range serverURLs(other.cfg.MCPServers) {
			if ours, ok := urls[name]; ok && ours != url {
				return unsupported(fmt.Sprintf("two MCP servers named %q in one directory, and session %q has the other", name, other.id))
			}
		}
	}
	return nil
}

// serverURLs has the servers that are reached by a URL, by name.
func serverURLs(servers []acp.MCPServer) (urls map[string]string) {
	for _, server := range servers {
		switch s := server.(type) {
		case *acp.MCPServerHTTP:
			setEntry(&urls, s.Name, s.URL)
		case *acp.MCPServerSSE:
			setEntry(&urls, s.Name, s.URL)
		}
	}
	return urls
}
