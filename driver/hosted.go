package driver

import (
	"context"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/teardown"
)

// Files lets the agent read and write text files through this process, with
// this process's rights. Only regular files in the session's directories are
// served, and no link or ".." leads out of those.
//
// Text passes unchanged; what is not UTF-8 is refused. A write creates missing
// parents, keeps the file's permissions, follows links, and replaces the file
// in one step, unless it is a mount point. Writes to one file land in the order
// of their requests.
//
// This is not a sandbox: the agent can still open files by itself.
type Files struct {
	// ReadOnly neither offers nor serves writes.
	ReadOnly bool
	// Check, if set, is asked about each request whose path leads inside.
	// An error refuses it, and the agent is told the text; an [*acp.Error]
	// keeps its code. Calls run concurrently and may wait; the context ends
	// when the turn is cancelled or the session ends. If a link is put into
	// the path meanwhile, the request fails.
	Check func(context.Context, FileRequest) error
	// MaxBytes is the most text in one read or write. A larger file can be
	// read some lines at a time. Zero means 16 MiB.
	MaxBytes int
}

// A FileRequest is the agent's request to read or write a file.
type FileRequest struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Session *Session
	// Path is the file that would be touched: one of the session's
	// directories, and below it a name with its links and ".." resolved.
	Path  string
	Write bool
	// Content is the text of a write.
	Content string
}

// Terminals lets the agent run commands as children of this process. A command
// has no input, and its output and standard error are one stream. It and all
// that it starts are ended as [Options.Teardown] says, when the agent kills or
// releases the terminal or when the session ends. Until then, what the command
// left in the background runs on, also after a turn is cancelled.
//
// The credentials in a command's environment are redacted from then on. A session
// remembers 1 MiB of them, and refuses a command that would add more.
//
// This is not a sandbox: a command may run anywhere and do whatever this
// process can, unless Prepare wraps it in one.
//
// A [Remote] agent's commands run here too. Its path is replaced by ours in the
// directory, the program, and each argument or variable that is one path in a mount.
// Other text is not changed. Unless Prepare sets another Path, a command is refused
// if its program is outside the mounts, or if other text names a mount. A directory
// outside the mounts is spelled "remote:/its/path", and refused if Prepare leaves it.
type Terminals struct {
	// Env derives a command's environment from the agent's own, so what
	// [Command.Env] withholds stays withheld unless it is set here. The
	// variables that the agent asks for come last. If the agent has no process
	// here, this process's environment stands for the agent's.
	Env Env
	// Shell runs a whole command line, as Shell -c LINE. Empty means /bin/sh, or
	// cmd.exe on Windows. Since cmd.exe cannot run several lines, or run in a UNC
	// directory, those requests are refused.
	Shell string
	// Prepare, if set, may change the request's Command, or refuse it with an
	// error, whose text the agent is told; an [*acp.Error] keeps its code.
	// Calls run concurrently and may wait; the context ends when the turn is
	// cancelled or the session ends.
	Prepare func(context.Context, *TerminalRequest) error
	// MaxOutputBytes is the most output kept of one command, whatever the
	// agent asks for. The oldest goes first. Zero means 1 MiB.
	MaxOutputBytes int
	// MaxPerSession is how many terminals a session may have that it has not
	// released. Zero means 64. At the limit, a terminal whose command has exited
	// makes room, if possible one that left nothing in the background. Its output
	// can still be read, until 1,024 others, or 16 MiB of output and command
	// lines, have followed it.
	MaxPerSession int
}

// A TerminalRequest is the agent's request to run a command.
type TerminalRequest struct {
	Session *Session
	// Command is what will run. If the agent's command has no arguments and
	// names no program, Command runs [Terminals.Shell] with that line as the
	// last of Args. A program is looked for in the command's own PATH only.
	// Env.Set is not nil, and SysProcAttr is the agent's.
	Command Command
	// Asked is the request as it came, to show or to judge. Changing it has no
	// effect.
	Asked acp.CreateTerminalRequest
}

// TerminalOutput is what a terminal shows at one moment.
type TerminalOutput struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	// Text is valid UTF-8, and may hold control sequences.
	Text string
	// Truncated says that earlier output was dropped.
	Truncated bool
	// Exit is nil while the command runs.
	Exit *teardown.ExitStatus
}

// TerminalOutput returns the output so far of the terminal that an
// [acp.Terminal] in a tool call stands for. It also works after the session has
// ended, and for the last 16 terminals that the agent released. For any other id
// it reports false.
func (s *Session) TerminalOutput(id acp.TerminalID) (out TerminalOutput, ok bool) {
	if s.host == nil {
		return out, false
	}
	t := s.host.Shown(id)
	if t != nil {
		out.Text, out.Truncated, out.Exit = t.Output()
	}
	return out, t != nil
}
