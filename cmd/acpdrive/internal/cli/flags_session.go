package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/mcpconfig"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/remotedir"
	"github.com/acpdrive/acpdrive/driver"
)

// sessionFlags say what the agent's sessions are like.
type sessionFlags struct {
	systemPrompt                string
	sessionOptions, addDirs     []string
	cwd, model, mode, mcpConfig string
	remoteCwd                   string
	attach                      []string

	mcp mcpconfig.Config // set by sessionConfig
}

func (f *sessionFlags) define(cmd *cobra.Command) {
	groupSession.define(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.cwd, "cwd", "", "the session's `dir` (default \".\")")
		f.defineRemote(flags)
		flags.StringArrayVar(&f.addDirs, "add-dir", nil, "a further `dir` to work in (repeatable)")
		flags.StringVar(&f.model, "model", "", "the model's `name`")
		flags.StringVar(&f.mode, "mode", "", "the `name` of the agent's mode")
		flags.StringArrayVar(&f.sessionOptions, "option", nil, "set `id=value`, as info lists them (repeatable)")
		flags.StringVar(&f.systemPrompt, "system-prompt", "", "add this `text` to the agent's instructions")
		flags.StringVar(&f.mcpConfig, "mcp-config", "", "a JSON `file` of mcpServers for the agent")
		flags.StringArrayVar(&f.attach, "attach", nil, "send a `file` or pipe with the prompt (repeatable)")
	})
	complete(cmd, "attach", completeFiles)
	complete(cmd, "add-dir", completeDirs)
	complete(cmd, "cwd", completeDirs)
	complete(cmd, "mcp-config", completeFiles)
}

// dir returns the session's directory. No shell expands the "~" of --cwd=~/x.
func (f *sessionFlags) dir() string {
	if f.remoteCwd != "" && f.cwd == "" {
		return remotedir.Of(f.remoteCwd)
	}
	return expandHomes([]string{cmp.Or(f.cwd, ".")})[0]
}

func (f *sessionFlags) sessionConfig() (driver.SessionConfig, error) {
	cfg := driver.SessionConfig{Dir: f.dir(), Mode: f.mode, Model: f.model}
	err := f.checkRemoteCwd()
	if err == nil && (f.cwd != "" || f.remoteCwd == "") {
		err = checkDir("--cwd", cfg.Dir)
	}
	err = cmp.Or(err, f.addSettings(&cfg))
	if err == nil && f.mcpConfig != "" {
		if f.mcp, err = mcpconfig.Read(f.mcpConfig); err != nil {
			err = usagef("--mcp-config: %w", err)
		}
		cfg.MCPServers = f.mcp.Servers
	}
	return cfg, err
}

// addSettings checks the further directories, the system prompt and the options.
func (f *sessionFlags) addSettings(cfg *driver.SessionConfig) error {
	for _, given := range f.addDirs {
		dir, err := f.furtherDir(given)
		if err != nil {
			return err
		}
		cfg.AdditionalDirs = append(cfg.AdditionalDirs, dir)
	}
	if !utf8.ValidString(f.systemPrompt) {
		return usagef("--system-prompt is not UTF-8")
	} else if f.systemPrompt != "" {
		cfg.SystemPrompt = &acp.SystemPrompt{Mode: acp.SystemPromptAppend, Content: []acp.ContentBlock{driver.Text(f.systemPrompt)}}
	}
	for _, pair := range f.sessionOptions {
		if id, _, ok := strings.Cut(pair, "="); !ok || id == "" {
			return usagef("--option takes ID=VALUE, not %q; acpdrive info lists them", pair)
		}
	}
	return nil
}

// setOptions sets the options in order, after the mode and model, which may bring them.
func (f *sessionFlags) setOptions(ctx context.Context, s *driver.Session) error {
	for _, pair := range f.sessionOptions {
		id, value, _ := strings.Cut(pair, "=")
		if err := s.SetOption(ctx, acp.SessionConfigID(id), value); err != nil {
			return fmt.Errorf("--option: %w; acpdrive info lists them", err)
		}
	}
	return nil
}
