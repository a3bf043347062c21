package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// agentInfo is what info --format json writes, a stored format.
type agentInfo struct {
	Agent           acp.Implementation  `json:"agent"`
	ProtocolVersion int                 `json:"protocolVersion"`
	Capabilities    driver.Capabilities `json:"capabilities"`
	AuthMethods     []driver.AuthMethod `json:"authMethods"`
	// Confinement is this system's, not the agent's.
	Confinement teardown.ConfinementSupport `json:"confinement"`
	sessionSettings
}

func (a *app) infoCommand() *cobra.Command {
	var flags agentFlags
	var format string
	cmd := &cobra.Command{
		Use:     "info [flags] [-- COMMAND [ARG...]]",
		Short:   "Show an agent's capabilities, logins, models, modes and options",
		Example: "  acpdrive info --agent stub\n  acpdrive info --format json -- gemini --acp",
		RunE: func(cmd *cobra.Command, args []string) error {
			own, command := splitAtDash(cmd, args)
			if len(own) > 0 {
				return usagef("unexpected argument %q: put -- before the agent's command", own[0])
			}
			l, err := flags.build(a, command)
			if err != nil {
				return err
			}
			confinement, err := teardown.SupportedConfinement(&l.options.Teardown)
			if err != nil {
				return err
			}
			end, err := a.withAgent(l, func(agent *driver.Agent) error {
				ctx, cancel := flags.startContext(a.ctx)
				defer cancel()
				info := agentInfo{agent.Info(), agent.ProtocolVersion(), agent.Capabilities(), append([]driver.AuthMethod{}, agent.AuthMethods()...), confinement, askSettings(ctx, agent, l.session.Dir)}
				if format == formatJSON {
					return a.writeJSON(info)
				}
				return a.writeTable(info.rows())
			})
			a.tellEnded(l.audit)
			return end.explain(err)
		},
	}
	flags.registerProcess(cmd)
	groupAgent.define(cmd, flags.defineRemote)
	cmd.Flags().Lookup("remote-cwd").Usage = "a remote agent's own `dir`, to open a session in"
	formatFlag(cmd, &format)
	return cmd
}

func (i agentInfo) rows() [][]string {
	c := i.Capabilities
	rows := [][]string{
		{"Agent", strings.TrimSpace(cmp.Or(i.Agent.Title, i.Agent.Name, "(no name)") + " " + i.Agent.Version)},
		{"Protocol", "ACP " + strconv.Itoa(i.ProtocolVersion)},
		{"Sessions", "new" + also(c.LoadSession, "load") + also(c.ResumeSession, "resume") + also(c.ListSessions, "list") +
			also(c.CloseSession, "close") + also(c.DeleteSession, "delete") + also(c.ForkSession, "fork") +
			also(c.AdditionalDirs, "extra directories") + also(c.SystemPrompt, "system prompt")},
		{"Prompts", "text, links" + also(c.Images, "images") + also(c.Audio, "audio") + also(c.EmbeddedResources, "embedded files") + also(c.Steering, "steering")},
		{"MCP", "stdio" + also(c.MCPOverHTTP, "http") + also(c.MCPOverSSE, "sse")},
	}
	heading := "Auth"
	for _, m := range i.AuthMethods {
		rows = append(rows, []string{heading, string(m.ID) + ": " + m.Name + also(m.Type == acp.AuthTerminal, "in a terminal")})
		heading = ""
	}
	if heading != "" {
		rows = append(rows, []string{heading, "none"})
	}
	rows = append(rows, i.sessionSettings.rows()...)
	return append(rows, []string{"Confinement", describeSupport(i.Confinement)})
}

func also(offered bool, name string) string {
	if offered {
		return ", " + name
	}
	return ""
}
