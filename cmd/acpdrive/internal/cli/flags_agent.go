package cli

import (
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// processFlags say which agent to start, and how.
type processFlags struct {
	agent, scenario         string
	auth, record, label     string
	env, allowEnv, unsetEnv []string
}

func (f *processFlags) define(cmd *cobra.Command) {
	groupAgent.define(cmd, func(flags *pflag.FlagSet) {
		choiceFlag(cmd, &f.agent, "agent", "a known agent's `name`, in place of a command:\n"+strings.Join(presetNames(), ", "), presetNames()...)
		flags.StringVar(&f.scenario, "scenario", "", "what --agent stub does: a scenario's `name` or file")
		flags.StringVar(&f.auth, "auth", "", "the `method` to authenticate with, if need be")
		flags.StringArrayVar(&f.env, "env", nil, "set `name=value` for the agent (repeatable)")
		flags.StringSliceVar(&f.allowEnv, "allow-env", nil, "pass on only these variables; `names` may end in *")
		flags.StringSliceVar(&f.unsetEnv, "unset-env", nil, "withhold the variables with these `names`")
		flags.StringVar(&f.record, "record", "", "write a transcript to this `file`")
		flags.StringVar(&f.label, "label", "", "keep this `text` in the receipt, for ps and reap")
	})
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

func (f *processFlags) command(args []string) (cmd driver.Command, err error) {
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

func (f *processFlags) options(a *app) (driver.Options, error) {
	stateDir, err := a.stateDir()
	return driver.Options{
		Features:   driver.Features{TerminalAuth: true},
		Teardown:   teardown.Options{Keeper: true, StateDir: stateDir, Label: f.label},
		AuthMethod: acp.AuthMethodID(f.auth),
		Logger:     a.log,
		Record:     f.record,
	}, err
}
