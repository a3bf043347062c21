package cli

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/recent"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/remotedir"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
	"github.com/acpdrive/acpdrive/driver"
)

// With --cwd, --remote-cwd says where the agent sees that folder. Alone, it names a
// directory that only the agent has, and nothing here is shared.

func (f *sessionFlags) defineRemote(flags *pflag.FlagSet) {
	flags.StringVar(&f.remoteCwd, "remote-cwd", "", "a remote agent's own `dir`, or its path for --cwd")
}

// mountedAt returns the agent's path for --cwd, or "" if no folder is shared.
func (f *sessionFlags) mountedAt() string {
	if f.remoteCwd == "" || f.cwd == "" {
		return ""
	}
	return path.Clean(f.remoteCwd)
}

// checkRemoteCwd comes before any use of the session's directory.
func (f *sessionFlags) checkRemoteCwd() error {
	switch dir := f.remoteCwd; {
	case dir == "":
	case !path.IsAbs(dir) || slices.Contains(strings.Split(dir, "/"), "..") || !utf8.ValidString(dir):
		return usagef(`--remote-cwd: %q: give the agent's whole path, from "/" and with no ".."`, dir)
	case remotedir.Is(f.cwd):
		return usagef("--cwd: %q: give a folder of this machine, or leave it out", f.cwd)
	}
	return nil
}

// furtherDir checks a value of --add-dir, and returns it as the driver takes it.
func (f *sessionFlags) furtherDir(dir string) (string, error) {
	switch base := f.dir(); {
	case f.remoteCwd != "" && remotedir.Is(dir):
		return dir, nil
	case f.remoteCwd != "" && remotedir.Is(base) && strings.HasPrefix(dir, "~"):
		return "", usagef("--add-dir: %q: the remote agent's home is not known; give the whole path", dir)
	case f.remoteCwd != "" && remotedir.Is(base):
		return remotedir.From(base, dir), nil
	}
	dir = expandHomes([]string{dir})[0]
	if err := checkDir("--add-dir", dir); err != nil {
		return "", err
	}
	if f.remoteCwd != "" && !liesIn(dir, f.dir()) {
		return "", usagef("--add-dir: %q lies outside --cwd, so the remote agent's path for it is not known; give that path as remote:/PATH", dir)
	}
	return dir, nil
}

// applyRemote tells the driver of --remote-cwd, and refuses what cannot hold with it.
func (f *agentFlags) applyRemote(a *app, l *launch) error {
	const there = "would bind only the command that reaches the agent; with --remote-cwd, give it to acpdrive exec where the agent runs"
	switch limits := f.resources.limits; {
	case f.remoteCwd == "":
		return nil
	case f.rules.signals || f.rules.writes || f.rules.reads:
		return usagef("--confine " + there)
	case limits.MemoryBytes > 0:
		return usagef("--max-memory " + there)
	case limits.Processes > 0:
		return usagef("--max-processes " + there)
	case f.host && f.cwd == "":
		return usagef("--host with --remote-cwd needs --cwd, the same folder on this machine")
	}
	l.options.Remote = &driver.Remote{}
	// What acpdrive exec says over there comes among the agent's stderr.
	next := l.options.OnOutput
	l.options.OnOutput = func(o driver.Output) {
		if text, ours := strings.CutPrefix(o.Text, execPrefix); ours && !f.verbose {
			a.console.Note(console.Line{Mark: "remote: ", MarkStyle: console.Dim, Text: text})
			a.console.Pace()
		} else {
			next(o)
		}
	}
	if at := f.mountedAt(); at != "" {
		l.options.Remote.Mounts = []driver.Mount{{Local: f.dir(), Remote: at}}
	}
	return nil
}

// checkMounted refuses tasks whose directories the agent has no path for.
func (f *sessionFlags) checkMounted(tasks []tasklist.Task) error {
	for _, task := range tasks {
		if f.mountedAt() != "" && !liesIn(task.Dir, f.dir()) {
			return usagef("the task on line %d: %q lies outside --cwd, so the remote agent's path for it is not known", task.Line, task.Dir)
		}
	}
	return nil
}

// checkSameMount refuses to continue a session under another path, since agents
// file a session by its directory.
func (f *sessionFlags) checkSameMount(last recent.Session) error {
	switch {
	case last.RemoteCwd == f.mountedAt():
		return nil
	case last.RemoteCwd == "":
		return usagef("--continue: the last session here had no --remote-cwd")
	}
	return usagef("--continue: the last session here needs %s", shellWords("--cwd", last.Bookmark.Dir, "--remote-cwd", last.RemoteCwd))
}
