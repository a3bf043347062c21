package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/recent"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/teardown"
)

// sessionLine is a line of sessions --format json, a stored format.
type sessionLine struct {
	SessionID acp.SessionID `json:"sessionId"`
	Agent     string        `json:"agent"`
	Dir       string        `json:"cwd"`
	RemoteCwd string        `json:"remoteCwd,omitempty"`
	UsedAt    time.Time     `json:"usedAt"`
	Mode      string        `json:"mode,omitempty"`
	Model     string        `json:"model,omitempty"`
	Prompt    string        `json:"prompt"`
}

func (a *app) sessionsCommand() *cobra.Command {
	var agent, dir, format string
	var all bool
	cmd := &cobra.Command{
		Use:   "sessions [flags] [-- COMMAND [ARG...]]",
		Short: "List the sessions that run can go on with",
		Long: `List the sessions that run has had in this directory, the latest first. No agent
is started. run --continue takes an agent's latest, and run --resume ID any.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, command := splitAtDash(cmd, args)
			switch {
			case len(own) > 0:
				return usagef("unexpected argument %q: put -- before the agent's command", own[0])
			case all && dir != "":
				return usagef("give --all or --cwd, not both")
			case !all:
				dir = cmp.Or(dir, ".")
			}
			sessions, err := a.recentSessions(dir, agentIdentity(strings.ToLower(agent), command))
			if err != nil {
				return err
			}
			return a.writeSessions(sessions, format, all)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&agent, "agent", "", "list only the sessions of the agent with this `name`")
	flags.StringVar(&dir, "cwd", "", "the sessions' `dir` (default \".\")")
	flags.BoolVar(&all, "all", false, "list the sessions of every directory")
	formatFlag(cmd, &format)
	complete(cmd, "agent", completeAgents)
	complete(cmd, "cwd", completeDirs)
	return cmd
}

// agentIdentity tells one agent's sessions from another's.
func agentIdentity(name string, command []string) string {
	return cmp.Or(name, shellWords(hideCredentials(command)...))
}

// recentSessions returns the latest first. An empty dir or agent stands for any.
func (a *app) recentSessions(dir, agent string) ([]recent.Session, error) {
	stateDir, err := teardown.DefaultStateDir()
	if err != nil {
		return nil, err
	}
	sessions, problems := recent.In(stateDir).List(dir)
	for _, problem := range problems {
		a.warnf("skipped the note of a session: %v", problem)
	}
	return slices.DeleteFunc(sessions, func(s recent.Session) bool { return agent != "" && s.Agent != agent }), nil
}

func (a *app) writeSessions(sessions []recent.Session, format string, withDirs bool) (err error) {
	const agentWidth, promptWidth = 24, 40
	rows := [][]string{{"SESSION", "AGENT", "LAST USED", "DIRECTORY", "LAST PROMPT"}}
	for _, s := range sessions {
		b := s.Bookmark
		if format == formatJSON {
			err = cmp.Or(err, a.writeJSON(sessionLine{b.SessionID, s.Agent, b.Dir, s.RemoteCwd, s.UsedAt, b.Mode, b.Model, s.Prompt}))
		}
		prompt := view.Shorten(strings.Join(strings.Fields(s.Prompt), " "), promptWidth)
		rows = append(rows, []string{string(b.SessionID), view.Shorten(s.Agent, agentWidth), s.UsedAt.Local().Format("2006-01-02 15:04"), b.Dir, prompt})
	}
	switch {
	case format == formatJSON:
		return err
	case len(sessions) == 0:
		a.console.Note(console.Line{Text: "no sessions" + also(!withDirs, "but --all also looks in other directories")})
		return nil
	case !withDirs:
		dirColumn := slices.Index(rows[0], "DIRECTORY")
		for i := range rows {
			rows[i] = slices.Delete(rows[i], dirColumn, dirColumn+1)
		}
	}
	return a.writeTable(rows)
}
