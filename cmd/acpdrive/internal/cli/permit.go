package cli

import (
	"cmp"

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

// permit gives a launch its policy and, if hosted, its files and terminals.
func (a *app) permit(l *launch, permissions string, hosted bool) error {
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
	if hosted {
		h := &host{app: a, permissions: cmp.Or(permissions, permitReading)}
		l.options.Files = &driver.Files{Check: h.checkFile}
		l.options.Terminals = &driver.Terminals{Prepare: h.checkCommand}
	}
	return nil
}
