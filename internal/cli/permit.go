package cli

import (
	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// The values of --permissions.
const (
	permitAsk     = "ask"
	permitAll     = "allow"
	permitReading = "read-only"
	permitNothing = "deny"
)

// permit gives a launch its policy and, with host, its files and terminals.
func (a *app) permit(l *launch, permissions string, host bool) error {
	switch permissions {
	case permitAsk:
		if err := a.console.FindKeyboard(); err != nil {
			return usagef("--permissions ask needs a terminal: %w", err)
		}
		l.session.Permission = a.ask
	case permitAll:
		l.session.Permission = driver.AllowAll()
	case permitNothing:
	default:
		l.session.Permission = driver.AllowKinds(acp.ToolRead, acp.ToolSearch, acp.ToolThink)
	}
	if host {
		return usagef("--host is not available yet")
	}
	return nil
}
