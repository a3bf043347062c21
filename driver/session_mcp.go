package driver

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// This file is for an agent that keeps one MCP server of each name for a directory.
// A session that opens there replaces the servers of the others. That does no harm
// to a session that is never prompted again, so it is not refused outright.

// A sharedServer is a name that an open session and a new one both use.
type sharedServer struct {
	name    string
	other   *Session
	differs bool // in anything
	moves   bool // to another URL
}

func (a *Agent) sharedServers(cfg prepared) (shared []sharedServer) {
	if len(cfg.MCPServers) == 0 || !ext.SharesServers(a.Info().Name) {
		return nil
	}
	a.mu.Lock()
	others := a.sessions.All()
	a.mu.Unlock()
	for _, other := range others {
		if other.cfg.Dir != cfg.Dir || other.Err() != nil {
			continue
		}
		for _, theirs := range other.cfg.MCPServers {
			for _, ours := range cfg.MCPServers {
				name, url := serverAddress(ours)
				if theirName, theirURL := serverAddress(theirs); name != "" && name == theirName {
					shared = append(shared, sharedServer{name, other, !reflect.DeepEqual(ours, theirs), url != theirURL})
				}
			}
		}
	}
	return shared
}

func serverAddress(server acp.MCPServer) (name, url string) {
	switch s := server.(type) {
	case *acp.MCPServerHTTP:
		return s.Name, s.URL
	case *acp.MCPServerSSE:
		return s.Name, s.URL
	case *acp.MCPServerStdio:
		return s.Name, ""
	}
	return "", ""
}

// checkSharedServers refuses to take the calls of a running turn, or of a fork's
// parent. parent may be nil.
func (a *Agent) checkSharedServers(cfg prepared, parent *Session) error {
	for _, server := range a.sharedServers(cfg) {
		other := server.other
		other.mu.Lock()
		inUse := other.turn != nil || other == parent
		other.mu.Unlock()
		if server.moves && inUse {
			return serverTaken(server.name, other.id)
		}
	}
	return nil
}

func serverTaken(name string, by acp.SessionID) error {
	return unsupported(fmt.Sprintf("two MCP servers named %q in one directory, and session %q gave the other", name, by))
}

// replaceServers tells the other sessions that s's servers are now theirs. It runs
// on the reader, so of sessions that open at once, the last to be answered wins.
func (s *Session) replaceServers() {
	for _, server := range s.agent.sharedServers(s.cfg) {
		other := server.other
		other.mu.Lock()
		if delete(other.movedServers, server.name); server.moves && other != s {
			setEntry(&other.movedServers, server.name, s.id)
		}
		other.mu.Unlock()
		if server.differs && other != s {
			s.agent.warn(other, WarningSettingChanged, "the agent has one MCP server of a name for each directory, and another session has replaced this one's",
				fmt.Sprintf("session %q replaced the server %q of session %q", s.id, server.name, other.id))
		}
	}
}

// movedServerError refuses a prompt whose tool calls would go to the URL of
// another session. Call it with mu held.
func (s *Session) movedServerError() error {
	name := slices.Min(slices.Collect(maps.Keys(s.movedServers)))
	return serverTaken(name, s.movedServers[name])
}
