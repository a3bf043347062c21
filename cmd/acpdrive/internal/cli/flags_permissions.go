package cli

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
)

// The values of --permissions.
const (
	permitAsk     = "ask"
	permitAll     = "allow"
	permitReading = "read-only"
	permitNothing = "deny"
)

// permissionFlags say what the agent may do.
type permissionFlags struct {
	permissions         string
	host, failOnRefusal bool
}

func (f *permissionFlags) define(cmd *cobra.Command) {
	groupPermissions.define(cmd, func(flags *pflag.FlagSet) {
		choiceFlag(cmd, &f.permissions, "permissions", "the `policy` for tools: ask, allow, read-only or deny\n(default: ask on a terminal, else read-only)",
			permitAsk, permitAll, permitReading, permitNothing)
		flags.BoolVar(&f.host, "host", false, "serve the agent's file and terminal requests")
		flags.BoolVar(&f.failOnRefusal, "fail-on-refusal", false, "exit with 6 if a tool call was refused")
	})
}

// apply gives a launch its policy and, with --host, its files and terminals.
func (f *permissionFlags) apply(a *app, l *launch) error {
	switch f.permissions {
	case permitAsk:
		if err := a.console.FindKeyboard(); err != nil {
			return usagef("--permissions ask needs a terminal: %w", err)
		}
		l.session.Permission = view.Ask(a.console)
	case permitAll:
		l.session.Permission = driver.AllowAll()
	case permitNothing:
	default:
		l.session.Permission = driver.AllowKinds(acp.ToolRead, acp.ToolSearch, acp.ToolThink)
	}
	l.audit = &audit.Log{Restricted: f.policy() == permitReading || f.policy() == permitNothing}
	l.audit.Secrets.Add(l.options.Secrets...)
	l.session.Permission, l.options.OnEvent = l.audit.Watch(l.session.Permission), l.audit.Event
	if f.host {
		h := &host{app: a, permissionFlags: f, audit: l.audit}
		l.options.Files = &driver.Files{Check: h.checkFile}
		l.options.Terminals = &driver.Terminals{Prepare: h.checkCommand, Shell: bashOf(l.command.Env)}
	}
	return nil
}

// bashOf returns the agent's SHELL if that is bash, whose syntax agents then
// write. Any other, such as fish, may not read even a POSIX command line.
func bashOf(env driver.Env) string {
	for _, pair := range env.Environ() {
		if shell, ok := strings.CutPrefix(pair, "SHELL="); ok && strings.TrimSuffix(filepath.Base(shell), ".exe") == "bash" {
			path, _ := exec.LookPath(shell)
			return path
		}
	}
	return ""
}

// policy returns the value of --permissions, or its default.
func (f *permissionFlags) policy() string { return cmp.Or(f.permissions, permitReading) }

// refusalReason is shown beside a refusal, unless the user has just chosen it.
func (f *permissionFlags) refusalReason() string {
	if f.policy() == permitAsk {
		return ""
	}
	return "--permissions " + f.policy()
}
