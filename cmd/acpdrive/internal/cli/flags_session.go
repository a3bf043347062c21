package cli

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/mcpconfig"
	"github.com/acpdrive/acpdrive/driver"
)

// sessionFlags say what the agent's sessions are like.
type sessionFlags struct {
	cwd, model, mode, mcpConfig string
	attach                      []string

	mcp mcpconfig.Config // set by sessionConfig
}

func (f *sessionFlags) define(cmd *cobra.Command) {
	groupSession.define(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.cwd, "cwd", "", "the session's `dir` (default \".\")")
		flags.StringVar(&f.model, "model", "", "the model's `name`")
		flags.StringVar(&f.mode, "mode", "", "the `name` of the agent's mode")
		flags.StringVar(&f.mcpConfig, "mcp-config", "", "a JSON `file` of mcpServers for the agent")
		flags.StringArrayVar(&f.attach, "attach", nil, "send a `file` or pipe with the prompt (repeatable)")
	})
	complete(cmd, "attach", completeFiles)
	complete(cmd, "cwd", completeDirs)
	complete(cmd, "mcp-config", completeFiles)
}

func (f *sessionFlags) sessionConfig() (driver.SessionConfig, error) {
	cfg := driver.SessionConfig{Dir: cmp.Or(f.cwd, "."), Mode: f.mode, Model: f.model}
	err := checkDir("--cwd", cfg.Dir)
	if err == nil && f.mcpConfig != "" {
		if f.mcp, err = mcpconfig.Read(f.mcpConfig); err != nil {
			err = usagef("--mcp-config: %w", err)
		}
		cfg.MCPServers = f.mcp.Servers
	}
	return cfg, err
}
