package driver

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown"
)

// A Command says how to start an agent. It is a plain value, and may be
// started any number of times.
type Command struct {
	// Path is the program. A bare name is looked up in this process's PATH, and
	// a relative path starts from this process's directory, not from Dir.
	Path string
	// Args are the arguments after the program's name. No shell sees them.
	Args []string
	// Dir is the process's working directory. Empty means this process's.
	// Each session has a directory of its own. PWD is set to match.
	Dir string
	// Env is the process's environment.
	Env Env
	// SysProcAttr, if set, may adjust the process's attributes, for instance
	// to run it as another user.
	SysProcAttr func(*syscall.SysProcAttr)
	// Confine limits whom the process and all that it starts can signal, and where
	// they can write or read. The zero value limits nothing. It must name the
	// directory of each session that is to write, and the folders in which the
	// agent keeps its own state.
	//
	// Hosted files and terminals are under the same rules. Each terminal is a tree
	// of its own: it cannot signal the agent or another terminal.
	Confine teardown.Confinement
	// Limits bound the memory and the number of processes of the agent, of all that
	// it starts, and of its hosted terminals, together. A tool that is killed for
	// them is an [EventLimit]. If they end the agent, its turns fail with a
	// [*teardown.LimitError], and keep their partial results.
	Limits teardown.Limits
}

// An Env derives a child's environment from this process's. The zero value
// inherits everything. In Allow and Unset, a name that ends in "*" matches
// every name with that beginning. Names ignore case on Windows.
type Env struct {
	// Allow, unless nil, lists the only variables that are inherited. An
	// empty list that is not nil inherits none.
	Allow []string
	// Unset lists variables that are not inherited, even if allowed.
	Unset []string
	// Set gives variables their values, whatever Allow and Unset say.
	Set map[string]string
}

// Environ returns the environment as NAME=value pairs. It is never nil, which
// os/exec would take to mean that everything is inherited.
func (e Env) Environ() []string {
	names := slices.Sorted(maps.Keys(e.Set))
	env := slices.DeleteFunc(append([]string{}, os.Environ()...), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return e.Allow != nil && !matchesAny(e.Allow, name) || matchesAny(e.Unset, name) ||
			slices.ContainsFunc(names, func(set string) bool { return sameName(set, name) })
	})
	for _, name := range names {
		env = append(env, name+"="+e.Set[name])
	}
	return env
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
			return len(name) >= len(prefix) && sameName(prefix, name[:len(prefix)])
		}
		return sameName(pattern, name)
	})
}

func sameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

// after returns the Env that applies e to the environment that first gives,
// without first's PWD, which names another directory.
func (e Env) after(first Env) Env {
	merged := Env{Allow: []string{}, Set: map[string]string{}}
	for _, pair := range first.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if e.Allow != nil && !matchesAny(e.Allow, name) || matchesAny(e.Unset, name) || name == "PWD" {
			continue
		}
		if _, set := first.Set[name]; set || strings.HasSuffix(name, "*") { // Allow would take it for a pattern
			merged.Set[name] = value
		} else {
			merged.Allow = append(merged.Allow, name)
		}
	}
	for name, value := range e.Set {
		merged.set(name, value)
	}
	return merged
}

func (e Env) set(name, value string) {
	maps.DeleteFunc(e.Set, func(other, _ string) bool { return sameName(name, other) })
	e.Set[name] = value
}

func (e Env) get(name string) string {
	for _, pair := range e.Environ() {
		if other, value, _ := strings.Cut(pair, "="); sameName(name, other) {
			return value
		}
	}
	return ""
}

// forTeardown is the one conversion to a [teardown.Command], for agents and
// terminals alike.
func (c *Command) forTeardown() teardown.Command {
	return teardown.Command{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: c.environ(), SysProcAttr: c.SysProcAttr, Confine: c.Confine, Limits: c.Limits}
}

// environ has PWD name Dir, as os/exec does, unless Env sets or unsets PWD.
func (c *Command) environ() []string {
	env := c.Env.Environ()
	if _, set := c.Env.Set["PWD"]; set || matchesAny(c.Env.Unset, "PWD") || c.Dir == "" || runtime.GOOS == "windows" {
		return env
	}
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "PWD=") })
	if dir, err := absolute(c.Dir); err == nil { // otherwise the start fails, or a shell works it out
		env = append(env, "PWD="+dir)
	}
	return env
}
