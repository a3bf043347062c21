package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/agentfile"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/userfile"
	"github.com/acpdrive/acpdrive/teardown"
)

// confineFlags say what the kernel is to keep the agent from doing.
type confineFlags struct {
	rules                 ruleList
	allowWrite, allowRead []string
	bestEffort            bool

	notInDir bool // the session's directory is not granted: it is only the tasks' default, or exec's is a home
}

func (f *confineFlags) define(cmd *cobra.Command) {
	groupConfinement.define(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.rules, "confine", "keep signals and writes in; or only these `rules`")
		flags.Lookup("confine").NoOptDefVal = bothRules
		flags.StringArrayVar(&f.allowWrite, "allow-write", nil, "it may also write in this `dir` (repeatable)")
		flags.StringArrayVar(&f.allowRead, "allow-read", nil, "confine reads too; it may read this `dir`")
		flags.BoolVar(&f.bestEffort, "best-effort", false, "warn of a rule that this system lacks, and go on")
	})
	complete(cmd, "confine", cobra.FixedCompletions([]string{"signals", "writes", "reads", "none"}, cobra.ShellCompDirectiveNoFileComp))
	complete(cmd, "allow-write", completeDirs)
	complete(cmd, "allow-read", completeDirs)
}

// A ruleList is the value of --confine.
type ruleList struct {
	text                   string
	signals, writes, reads bool
}

const bothRules = "both"

func (*ruleList) Type() string     { return "rules" }
func (r *ruleList) String() string { return r.text }

func (r *ruleList) Set(text string) error {
	*r = ruleList{text: text}
	for name := range strings.SplitSeq(text, ",") {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case bothRules:
			r.signals, r.writes = true, true
		case "signals":
			r.signals = true
		case "writes":
			r.writes = true
		case "reads":
			r.reads = true
		case "none":
		default:
			return fmt.Errorf("%q is none of signals, writes, reads and none", name)
		}
	}
	return nil
}

// A confiner confines one agent to the directories of a task.
type confiner struct {
	base     teardown.Confinement // without those directories
	readOnly bool
	unasked  []string // the folders that are writable although no flag names them
}

// apply confines a launch to its session's directories, which are writable if
// permissions is allow or ask. agent is the value of --agent. It needs l's command
// and session, and leaves in l the means to confine a task elsewhere.
func (f *confineFlags) apply(a *app, l *launch, agent, permissions string) error {
	c := teardown.Confinement{
		Signals: f.rules.signals, Writes: f.rules.writes, Reads: f.rules.reads || len(f.allowRead) > 0,
		Writable: expandHomes(f.allowWrite), Readable: expandHomes(f.allowRead), BestEffort: f.bestEffort,
	}
	switch on := f.rules.signals || f.rules.writes || f.rules.reads; {
	case !on && (len(f.allowWrite) > 0 || len(f.allowRead) > 0 || f.bestEffort):
		return usagef("--allow-write, --allow-read and --best-effort need --confine")
	case !c.Writes && len(f.allowWrite) > 0:
		return usagef("--allow-write needs the rule for writes, which this --confine leaves out")
	case !on:
		return nil
	}
	inForce, err := enforceable(c)
	if err != nil {
		return err
	}
	if c.Writes || c.Reads {
		if err := admitAgent(&c, agent, l.command); err != nil {
			return err
		}
	}
	c.Protected = ownFolders()
	l.confiner = confiner{
		base: c, readOnly: permissions != permitAll && permissions != permitAsk,
		unasked: slices.Concat(c.Writable[len(f.allowWrite):], []string{"/dev/shm"}),
	}
	dirs := append([]string{l.session.Dir}, l.session.AdditionalDirs...)
	if f.notInDir {
		dirs = dirs[1:]
	}
	l.command.Confine = l.confiner.to(dirs...)
	if agent == "codex" {
		if warning := replaceCodexSandbox(l, permissions, inForce); warning != "" {
			a.warnf("%s", warning)
		}
	}
	return l.confiner.check(dirs...)
}

// to returns the confinement of a task that works in dirs.
func (c confiner) to(dirs ...string) teardown.Confinement {
	task := c.base
	if task.Writes && !c.readOnly {
		task.Writable = slices.Concat(dirs, task.Writable)
	} else if task.Reads {
		task.Readable = slices.Concat(dirs, task.Readable)
	}
	return task
}

// check refuses dirs, or a flag's folder, that no agent could be confined to.
func (c confiner) check(dirs ...string) error {
	if err := c.to(dirs...).CheckFolders(nil); err != nil {
		return &codedError{exitUsage, err}
	}
	for _, dir := range dirs {
		if i := slices.IndexFunc(c.unasked, func(open string) bool { return liesIn(dir, open) }); i >= 0 && c.base.Writes && c.readOnly {
			return usagef("confine: %q cannot be kept read-only, since it lies in %q, which the agent must be able to write", dir, c.unasked[i])
		}
	}
	return nil
}

// liesIn reports whether path is dir or lies below it, with links followed.
func liesIn(path, dir string) bool {
	resolve := func(path string) string {
		path, _ = filepath.Abs(path)
		path, _ = filepath.EvalSymlinks(path)
		return path
	}
	path, dir = resolve(path), resolve(dir)
	name, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(name)
}

// confineTasks has a pool's agents confined to their tasks' directories.
func (l *launch) confineTasks(pool *driver.PoolConfig, tasks []tasklist.Task) error {
	c := l.confiner
	switch namesDirs := c.base.Writes && !c.readOnly || c.base.Reads; {
	case !namesDirs || len(tasks) == 0:
	case pool.MaxUses == 1:
		pool.Confine = c.to
	case slices.ContainsFunc(tasks, func(t tasklist.Task) bool { return t.Dir != tasks[0].Dir }):
		return usagef("with --confine an agent serves one directory, so --max-uses above 1 needs every task to have the same cwd")
	default:
		l.command.Confine = c.to(append([]string{tasks[0].Dir}, l.session.AdditionalDirs...)...)
	}
	return nil
}

// enforceable returns those of c's rules that will be in force. Start would fail
// closed too, but only after folders were made, and without naming a flag.
func enforceable(c teardown.Confinement) (teardown.ConfinementSupport, error) {
	has, err := teardown.SupportedConfinement(nil)
	has.Signals, has.Writes, has.Reads = has.Signals && c.Signals, has.Writes && c.Writes, has.Reads && c.Reads
	if err == nil && !c.BestEffort && (has.Signals != c.Signals || has.Writes != c.Writes || has.Reads != c.Reads) {
		err = fmt.Errorf("%w: %s\nAsk for fewer rules with --confine=RULES, or add --best-effort", teardown.ErrCannotConfine, has.Missing)
	}
	return has, err
}

// describeSupport is the row of info.
func describeSupport(has teardown.ConfinementSupport) string {
	text := strings.TrimPrefix(also(has.Signals, "signals")+also(has.Writes, "writes")+also(has.Reads, "reads"), ", ")
	if text == "" {
		text = "none"
	}
	if has.Missing != "" {
		text += " (" + has.Missing + ")"
	}
	return text
}

// ownFolders are where this program keeps what it later acts on. An agent that
// could write there could have a later run signal or start what it likes.
func ownFolders() (dirs []string) {
	if state, err := teardown.DefaultStateDir(); err == nil {
		dirs = append(dirs, state)
	}
	if agents, err := agentfile.Path(); err == nil {
		dirs = append(dirs, filepath.Dir(agents), agents) // the file may be a link into a dotfiles repository
	}
	return dirs
}

// expandHomes expands a leading ~, which a shell leaves in --flag=~/dir.
func expandHomes(paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if expanded, err := userfile.ExpandHome(path); err == nil {
			paths[i] = expanded
		}
	}
	return paths
}
