package cli

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/mcpconfig"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
)

// agentFlags are the flags that say which agent to start and how, and what its
// sessions are like.
type agentFlags struct {
	agent, scenario         string
	startTimeout            duration
	grace                   grace
	record                  string
	env, allowEnv, unsetEnv []string

	cwd, permissions, auth       string
	model, mode, mcpConfig       string
	host                         bool
	timeout, idleTimeout, settle duration
	attach                       []string

	// heldRecord is never closed, or the reader of a named pipe would see its end.
	heldRecord *os.File
}

// A launch is what agentFlags come to.
type launch struct {
	command driver.Command
	options driver.Options
	session driver.SessionConfig
}

// registerProcess defines the flags that a command with no session needs.
func (f *agentFlags) registerProcess(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	choiceFlag(cmd, &f.agent, "agent", "a known agent's `name`, in place of a command:\n"+strings.Join(presetNames(), ", "), presetNames()...)
	flags.StringVar(&f.scenario, "scenario", "", "what --agent stub does: a built-in\nscenario's `name`, or a file")
	f.startTimeout = duration(time.Minute)
	flags.Var(&f.startTimeout, "start-timeout", "limit on the handshake, and on opening\na session; 0 for none")
	flags.Var(&f.grace, "grace", "each wait of cancellation and teardown\n(default 3s to 5s)")
	flags.StringVar(&f.record, "record", "", "write a transcript to this `file`")
	flags.StringArrayVar(&f.env, "env", nil, "set `name=value` for the agent (repeatable)")
	flags.StringSliceVar(&f.allowEnv, "allow-env", nil, "pass on only the variables with these `names`;\na final * matches any ending")
	flags.StringSliceVar(&f.unsetEnv, "unset-env", nil, "withhold the variables with these `names`")
	complete(cmd, "record", completeFiles)
	complete(cmd, "scenario", func(_ *cobra.Command, _ []string, begun string) (names []string, _ cobra.ShellCompDirective) {
		for _, name := range stubagent.Builtins() {
			if strings.HasPrefix(name, begun) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveDefault // files, if no name fits
	})
}

// register defines all the flags.
func (f *agentFlags) register(cmd *cobra.Command) {
	f.registerProcess(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.cwd, "cwd", "", "the session's `directory` (default \".\")")
	choiceFlag(cmd, &f.permissions, "permissions", "the `policy` for tools: ask, allow, read-only or\ndeny (default: ask on a terminal, else read-only)",
		permitAsk, permitAll, permitReading, permitNothing)
	flags.BoolVar(&f.host, "host", false, "serve the agent's file and terminal requests,\nas --permissions allows")
	flags.Var(&f.timeout, "timeout", "limit on a turn")
	flags.Var(&f.idleTimeout, "idle-timeout", "limit on the agent's silence within a turn")
	flags.Var(&f.settle, "settle", "after a turn, keep taking its text until the\nagent is quiet this long")
	flags.StringVar(&f.auth, "auth", "", "the `method` to authenticate with, if need be")
	flags.StringVar(&f.model, "model", "", "the `model` to use")
	flags.StringVar(&f.mode, "mode", "", "the agent's `mode`")
	flags.StringVar(&f.mcpConfig, "mcp-config", "", "a JSON `file` of mcpServers for the agent")
	flags.StringArrayVar(&f.attach, "attach", nil, "send this `file` with the prompt (repeatable)")
	complete(cmd, "attach", completeFiles)
	complete(cmd, "cwd", completeDirs)
	complete(cmd, "mcp-config", completeFiles)
}

// build checks the flags. command is what followed "--". Permissions that were
// not given are read-only: a command that can ask sets them first.
func (f *agentFlags) build(a *app, command []string) (l launch, err error) {
	l.session, err = untilDone(a.ctx, f.sessionConfig)
	if err != nil {
		return l, err
	}
	if l.command, err = f.command(command); err != nil {
		return l, err
	}
	for _, path := range f.attach {
		if err := checkAttachment(path); err != nil {
			return l, err
		}
	}
	if l.options, err = f.options(a); err != nil {
		return l, err
	}
	if err := f.checkRecord(a.ctx, command); err != nil {
		return l, err
	}
	return l, a.permit(&l, f.permissions, f.host)
}

func (f *agentFlags) command(args []string) (cmd driver.Command, err error) {
	env := driver.Env{Allow: f.allowEnv, Unset: f.unsetEnv, Set: map[string]string{}}
	for _, pair := range f.env {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return cmd, usagef("--env takes NAME=VALUE") // not quoted: it may be a secret
		}
		env.Set[name] = value
	}
	switch {
	case f.agent != "" && len(args) > 0:
		err = usagef("give --agent or a command after --, not both")
	case f.scenario != "" && f.agent != stubPreset:
		err = usagef("--scenario needs --agent stub")
	case f.agent == stubPreset:
		cmd, err = stubAgentCommand(f.scenario)
	case f.agent != "":
		cmd, err = presetCommand(f.agent)
	case len(args) == 0 || args[0] == "":
		err = usagef("no agent: give --agent %s, or a command after --", strings.Join(presetNames(), "|"))
	default:
		cmd = driver.Command{Path: args[0], Args: args[1:]}
	}
	cmd.Env = env
	return cmd, err
}

func (f *agentFlags) options(a *app) (driver.Options, error) {
	stateDir, err := a.stateDir()
	wait := time.Duration(f.grace.duration)
	return driver.Options{
		Features:     driver.Features{TerminalAuth: true},
		StartTimeout: cmp.Or(time.Duration(f.startTimeout), -1),
		CancelGrace:  wait,
		Teardown:     teardown.Options{ExitGrace: wait, TermGrace: wait, Keeper: true, StateDir: stateDir},
		AuthMethod:   acp.AuthMethodID(f.auth),
		Logger:       a.log,
		Record:       f.record,
	}, err
}

func (f *agentFlags) sessionConfig() (driver.SessionConfig, error) {
	cfg := driver.SessionConfig{
		Dir: cmp.Or(f.cwd, "."), Mode: f.mode, Model: f.model,
		Timeout: time.Duration(f.timeout), IdleTimeout: time.Duration(f.idleTimeout), Settle: time.Duration(f.settle),
	}
	err := checkDir("--cwd", cfg.Dir)
	if err == nil && f.mcpConfig != "" {
		if cfg.MCPServers, err = mcpconfig.Read(f.mcpConfig); err != nil {
			err = usagef("--mcp-config: %w", err)
		}
	}
	return cfg, err
}

// attachments returns the blocks that follow a prompt, in the form that agent takes.
func (f *agentFlags) attachments(agent *driver.Agent) (blocks []acp.ContentBlock, err error) {
	for _, path := range f.attach {
		block, err := agent.Attach(path)
		if err != nil {
			return nil, &codedError{exitUsage, err}
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
