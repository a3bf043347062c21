package cli

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
)

// processFlags say which agent to start, and how.
type processFlags struct {
	agentName string // as it was given
	// agent is the built-in agent that agentName stands for, if any, and
	// userCommand the command that the user has defined for it.
	agent         string
	userCommand   []string
	agentsSkipped error // why the user's agents could not be looked for

	scenario                string
	verbose                 bool
	protocol                string
	auth, record, label     string
	env, allowEnv, unsetEnv []string
}

func (f *processFlags) define(cmd *cobra.Command) {
	f.defineCommand(cmd)
	groupAgent.define(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.auth, "auth", "", "the `method` to authenticate with, if need be")
		f.protocol = "1"
		choiceFlag(cmd, &f.protocol, "protocol", "the `version` of ACP to ask for: 1, or 2, a preview,\nwhich falls back to 1", "1", "2")
		flags.StringVar(&f.record, "record", "", "write a transcript to this `file`")
		flags.BoolVar(&f.verbose, "verbose", false, "show the agent's stderr as it comes")
	})
	complete(cmd, "record", completeFiles)
}

// defineCommand defines the flags that have nothing to do with ACP.
func (f *processFlags) defineCommand(cmd *cobra.Command) {
	groupAgent.define(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.agentName, "agent", "", "the `name` of an agent in your agents.json, or of\n"+strings.Join(presetNames(), ", "))
		flags.StringVar(&f.scenario, "scenario", "", "what --agent stub does: a scenario's `name` or file")
		flags.StringArrayVar(&f.env, "env", nil, "set `name=value` for the agent (repeatable)")
		flags.StringSliceVar(&f.allowEnv, "allow-env", nil, "pass on only these variables; `names` may end in *")
		flags.StringSliceVar(&f.unsetEnv, "unset-env", nil, "withhold the variables with these `names`")
		flags.StringVar(&f.label, "label", "", "keep this `text` in the receipt, for ps and reap")
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return f.resolveAgent(cmd) }
	complete(cmd, "agent", completeAgents)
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
	case f.agentName != "" && len(args) > 0:
		err = usagef("give --agent or a command after --, not both")
	case f.scenario != "" && (f.agent != stubPreset || f.userCommand != nil):
		err = usagef("--scenario needs --agent stub")
	case f.userCommand != nil:
		cmd = driver.Command{Path: f.userCommand[0], Args: f.userCommand[1:]}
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
	if f.agentsSkipped != nil {
		a.warnf("the config folder is another user's, so no defaults are read from it: %v", f.agentsSkipped)
	}
	stateDir, err := a.stateDir()
	protocol, _ := strconv.Atoi(f.protocol) // zero if the command has no such flag
	return driver.Options{
		Protocol:   protocol,
		Features:   driver.Features{TerminalAuth: true, BooleanOptions: true},
		Teardown:   teardown.Options{Keeper: true, StateDir: stateDir, Label: f.label},
		AuthMethod: acp.AuthMethodID(f.auth),
		Logger:     a.log,
		OnOutput:   func(o driver.Output) { f.showOutput(a, o) },
		Record:     f.record,
	}, err
}

// warnOfFallback returns an OnEvent that also says, once, that ACP v2 is not spoken.
func warnOfFallback(a *app, hosted bool, next func(driver.Event)) func(driver.Event) {
	why := "the agent does not speak ACP v2"
	if hosted {
		why = "ACP v2 has nothing for --host to serve"
	}
	warn := sync.OnceFunc(func() { a.warnf("%s, so v1 is used", why) })
	return func(e driver.Event) {
		if e.Kind == driver.EventHandshake && e.Err == nil && e.Agent.ProtocolVersion() == 1 {
			warn()
		}
		next(e)
	}
}

// showOutput always shows what the agent says while it waits for a login.
func (f *processFlags) showOutput(a *app, o driver.Output) {
	switch {
	case f.verbose:
		a.console.Note(console.Line{Mark: fmt.Sprintf("agent %d: ", o.Agent.PID()), MarkStyle: console.Dim, Text: o.Text})
	case o.Login && strings.TrimSpace(o.Text) != "":
		a.console.Note(console.Line{Mark: "login: ", MarkStyle: console.Cyan, Text: o.Text})
	default:
		return
	}
	a.console.Pace()
}
