package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
	"github.com/acpdrive/acpdrive/driver/internal/pathrule"
	"github.com/acpdrive/acpdrive/teardown"
)

// Remote says that the agent's paths are not this machine's, as when its command is
// ssh or docker exec. The [ExitError], standard error and report are that command's.
// [Command.Confine] and [Command.Limits] would bind only the command, and are refused.
//
// A signal from here reaches only the command. So [Start] gives it 15 s to exit
// after its input closes, unless Teardown.ExitGrace is set. If it must then be
// signalled, the error of [Agent.Close] matches [teardown.ErrUnverified].
//
// With no Mounts, the directories of sessions are the agent's absolute paths, and
// pass unchanged. With Mounts they are ours, in a [SessionConfig], a [Bookmark] and
// [Agent.ListSessions] alike, and must lie in a mount. A directory that only the
// agent has is then spelled "remote:/its/path".
//
// Prompts, updates, tool calls and MCP servers keep the agent's paths; see
// [Agent.LocalPath]. A path outside the mounts is never looked up here: [Files]
// refuses it, [AllowPaths] does not allow it, and [RejectPaths] refuses it.
type Remote struct {
	// Mounts are our folders that the agent sees too. On the agent's side, none
	// may lie in another.
	Mounts []Mount
}

// A Mount is a folder that the agent and this machine both have. The driver mounts
// nothing, and takes the caller's word for it.
type Mount struct {
	// Local is our path, which must exist.
	Local string
	// Remote is the agent's path, which must start with "/".
	Remote string
}

// LocalPath returns this machine's path for an absolute one of the agent's, such as
// a tool call names. It follows links as the agent would, and reports false if the
// path leads outside the mounts. Without [Options.Remote] it returns path.
func (a *Agent) LocalPath(path string) (string, bool) {
	if a.mounts == nil {
		return path, true
	}
	local, err := a.mounts.Local(path)
	return local, err == nil
}

// mountTable checks Remote. It returns nil if the agent's paths are ours.
func (o *Options) mountTable() (*mounts.Table, error) {
	switch {
	case o.Remote == nil:
		return nil, nil
	case len(o.Remote.Mounts) > 0:
	case o.Files != nil:
		return nil, errors.New("hosted files need a mount: the remote agent shares no folder with this machine")
	case o.Terminals != nil && o.Terminals.Prepare == nil:
		return nil, errors.New("hosted terminals need a mount, or a Prepare that takes commands to the remote agent's machine")
	}
	table := &mounts.Table{}
	for _, m := range o.Remote.Mounts {
		local, err := absolute(m.Local)
		if m.Local == "" {
			err = errors.New("our path is empty")
		}
		if err == nil {
			err = table.Add(local, m.Remote)
		}
		if err != nil {
			return nil, fmt.Errorf("mount of %q at %q: %w", m.Local, m.Remote, err)
		}
	}
	return table, nil
}

var errRemoteConfined = fmt.Errorf("%w a remote agent from here: run it under acpdrive exec --confine where it is", teardown.ErrCannotConfine)

// checkRemote refuses rules that would bind only the command that reaches the agent.
// o may be nil.
func (o *Options) checkRemote(cmd *Command) error {
	switch c := cmd.Confine; {
	case o == nil || o.Remote == nil:
	case c.Signals || c.Writes || c.Reads:
		return errRemoteConfined
	case cmd.Limits.MemoryBytes > 0 || cmd.Limits.Processes > 0:
		return errors.New("cannot limit a remote agent from here: run it under acpdrive exec where it is")
	}
	return nil
}

// remoteExitGrace outlasts the three default waits of acpdrive exec on the far side.
const remoteExitGrace = 15 * time.Second

// doubtFarSide adds to a report that a remote agent was not seen to end, if its
// command had to be signalled. It returns that as an error too. A command that never
// answered may have reached no agent, and has failed the start already.
func (a *Agent) doubtFarSide(report *teardown.Report) error {
	signalled := report.EndedBy == teardown.StepTerm || report.EndedBy == teardown.StepKill
	if a.mounts == nil || !signalled || a.agreed.Load().Hello.ProtocolVersion == 0 {
		return nil
	}
	const cause = "the command that reaches the remote agent was signalled before the far side had finished"
	a.opts.Teardown.Logger.Warn(teardown.ErrUnverified.Error(), "pid", report.PID, "cause", cause)
	report.Unverified = strings.TrimPrefix(report.Unverified+"; "+cause, "; ")
	return fmt.Errorf("stop process %d: %w: %s", report.PID, teardown.ErrUnverified, cause)
}

// A sessionDir is a directory as the caller and as the agent spell it.
type sessionDir struct {
	caller, agent string
	here          bool // caller is a path on this machine, and is to be checked
}

// locate takes a directory as the caller gave it.
func (a *Agent) locate(dir string) (d sessionDir, err error) {
	remote, marked := strings.CutPrefix(dir, mounts.Prefix)
	switch {
	case a.mounts == nil && !a.link.local() && strings.HasPrefix(dir, "/"):
		return sessionDir{caller: dir, agent: dir}, nil
	case a.mounts == nil:
		dir, err = absolute(dir)
		return sessionDir{caller: dir, agent: dir, here: a.link.local()}, err
	case !marked && !a.mounts.Empty():
		if dir, err = absolute(dir); err != nil {
			return d, err
		}
		if remote, err = a.mounts.Remote(dir); err != nil {
			return d, fmt.Errorf("directory %q: %w; spell one that only the agent has %q", dir, err, mounts.Prefix+"/its/path")
		}
		return sessionDir{caller: dir, agent: remote, here: true}, nil
	case !mounts.IsAbs(remote) || !utf8.ValidString(remote):
		return d, fmt.Errorf("directory %q: a remote agent's path must be absolute, and UTF-8", remote)
	case a.mounts.Empty():
		return sessionDir{caller: dir, agent: remote}, nil
	}
	return sessionDir{caller: a.mounts.Marked(remote), agent: remote}, nil
}

// listed returns a stored session with its directories as the caller spells them.
func (a *Agent) listed(info acp.SessionInfo) acp.SessionInfo {
	if a.mounts != nil && !a.mounts.Empty() {
		info.Cwd = a.mounts.Marked(info.Cwd)
		for i, dir := range info.AdditionalDirectories {
			info.AdditionalDirectories[i] = a.mounts.Marked(dir)
		}
	}
	return info
}

// markedDirs returns the session's directories. Those that only the agent has are
// behind [mounts.Prefix], so that nothing takes them for ours.
func (s *Session) markedDirs() []string {
	dirs := s.cfg.dirs()
	if m := s.agent.mounts; m != nil && m.Empty() {
		for i := range dirs {
			dirs[i] = mounts.Prefix + s.cfg.agentDirs[i]
		}
	}
	return dirs
}

// pathRules returns what the path policies need to know. s may be nil.
func (s *Session) pathRules() pathrule.Session {
	if s == nil {
		return pathrule.Session{}
	}
	return pathrule.Session{Dirs: s.markedDirs(), Mounts: s.agent.mounts, AgentDir: s.cfg.agentDirs[0]}
}

// localCommand returns a request for a terminal in this machine's terms, and why it
// cannot run here as it is, if it cannot.
func (s *Session) localCommand(asked acp.CreateTerminalRequest) (_ acp.CreateTerminalRequest, unfit error) {
	if m := s.agent.mounts; m != nil {
		asked, unfit = m.Command(asked)
	}
	asked.Cwd, asked.Args = cmp.Or(asked.Cwd, s.markedDirs()[0]), slices.Clone(asked.Args)
	return asked, unfit
}
