package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// agentFlags are the flags that the commands which start agents share. Each
// group has a file, flags_GROUP.go, that defines its flags and applies them.
type agentFlags struct {
	processFlags
	sessionFlags
	permissionFlags
	confineFlags
	limitFlags

	prompts bool // the command gives prompts, and so has every flag
	// heldRecord is never closed, or the reader of a named pipe would see its end.
	heldRecord *os.File
}

// A launch is what agentFlags mean to the driver.
type launch struct {
	command  driver.Command
	options  driver.Options
	session  driver.SessionConfig
	confiner confiner // has confined command to the directories of session

	attachments []attachment
	audit       *audit.Log // is given the agent's events
}

// registerProcess defines the flags that a command with no prompt needs.
func (f *agentFlags) registerProcess(cmd *cobra.Command) {
	f.processFlags.define(cmd)
	f.defineProcess(cmd)
}

// register defines all the flags.
func (f *agentFlags) register(cmd *cobra.Command) {
	f.prompts = true
	f.defineTurn(cmd)
	f.registerProcess(cmd)
	f.sessionFlags.define(cmd)
	f.permissionFlags.define(cmd)
	f.confineFlags.define(cmd)
}

// build checks the flags. command is what followed "--". Permissions that were
// not given are read-only: a command that can ask sets them first.
func (f *agentFlags) build(a *app, command []string) (l launch, err error) {
	if l.session, err = untilDone(a.ctx, f.sessionConfig); err != nil {
		return l, err
	}
	if l.command, err = f.command(command); err != nil {
		return l, err
	}
	for _, path := range f.attach {
		at, err := a.openAttachment(path)
		if err != nil {
			return l, err
		}
		l.attachments = append(l.attachments, at)
	}
	if l.options, err = f.options(a); err != nil {
		return l, err
	}
	l.options.Secrets = slices.Concat(f.mcp.Secrets, redact.Credentials(redact.ServerPairs(f.mcp.Servers)))
	a.console.Secrets.Add(l.options.Secrets...)
	f.limitFlags.apply(&l)
	if err := f.applyRemote(a, &l); err != nil {
		return l, err
	}
	if err := f.confineFlags.apply(a, &l, f.agent, f.policy()); err != nil {
		return l, err
	}
	if err := f.checkRecord(a.ctx, command); err != nil {
		return l, err
	}
	if f.agent == "pi" && f.prompts && f.policy() != permitAll {
		a.warnf("pi never asks permission, so --permissions does not limit it, except that --confine keeps it from writing under read-only and deny")
	}
	if err = f.permissionFlags.apply(a, &l); err == nil && l.options.Protocol > 1 {
		l.options.OnEvent = warnOfFallback(a, f.host, l.options.OnEvent)
	}
	return l, err
}
