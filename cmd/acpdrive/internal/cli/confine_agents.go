package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// An environment is the agent's, which says where it keeps its state.
type environment []string

func (e environment) get(name string) string {
	for _, pair := range e {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// dir returns the variable's value, or else the path under the home.
func (e environment) dir(variable, inHome string) string {
	home := e.get("HOME")
	if home == "" {
		home, _ = os.UserHomeDir() // an agent that is given no HOME asks the user database
	}
	return cmp.Or(e.get(variable), filepath.Join(home, inHome))
}

// stateOf returns the folders and files that a known agent writes for itself.
func stateOf(agent string, e environment) (dirs, files []string) {
	cache := e.dir("XDG_CACHE_HOME", ".cache")
	switch agent {
	case "claude":
		dirs = []string{e.dir("CLAUDE_CONFIG_DIR", ".claude"), filepath.Join(cache, "claude-cli-nodejs")}
		files = []string{filepath.Join(e.dir("CLAUDE_CONFIG_DIR", ""), ".claude.json")}
	case "codex":
		dirs = []string{e.dir("CODEX_HOME", ".codex")}
	case "copilot":
		dirs = []string{e.dir("COPILOT_HOME", ".copilot"), cmp.Or(e.get("COPILOT_CACHE_HOME"), filepath.Join(cache, "copilot"))}
	case "gemini":
		dirs = []string{filepath.Join(e.dir("GEMINI_CLI_HOME", ""), ".gemini")}
	case "opencode":
		for _, base := range []string{e.dir("XDG_DATA_HOME", ".local/share"), e.dir("XDG_STATE_HOME", ".local/state"), e.dir("XDG_CONFIG_HOME", ".config"), cache} {
			dirs = append(dirs, filepath.Join(base, "opencode"))
		}
	case "pi":
		dirs = []string{e.dir("", ".pi"), e.dir("PI_CODING_AGENT_DIR", ".pi")}
	case "qwen":
		dirs = []string{e.dir("QWEN_HOME", ".qwen"), cmp.Or(e.get("QWEN_RUNTIME_DIR"), e.dir("QWEN_HOME", ".qwen"))}
	}
	return dirs, files
}

// admitAgent adds to c what the agent needs in order to run at all. It makes the
// agent's folders, since only what exists can be granted.
func admitAgent(c *teardown.Confinement, agent string, cmd driver.Command) error {
	dirs, files := stateOf(agent, cmd.Env.Environ())
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("make a folder for %s's own state: %w", agent, err)
		}
	}
	c.Writable = slices.Concat(c.Writable, dirs, existing(files...))
	if c.Reads {
		c.Readable = append(c.Readable, installation(cmd.Path)...)
		if _, known := presets[agent]; known {
			c.Readable = append(c.Readable, installation("node")...)
		} else if agent == stubPreset {
			c.Readable = append(c.Readable, existing(cmd.Args[min(2, len(cmd.Args)):]...)...) // its scenario
		}
	}
	return nil
}

// installation returns a program, and the libraries that were installed with it.
// conda's Node also reads its own OpenSSL config.
func installation(program string) []string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil // the start says so
	}
	const modules = "/node_modules/"
	if above, _, ok := strings.Cut(path, modules); ok {
		return []string{above + modules}
	}
	if dir := filepath.Dir(path); filepath.Base(dir) == "bin" {
		return existing(path, filepath.Join(dir, "..", "lib"), filepath.Join(dir, "..", "ssl"))
	}
	return []string{path}
}

func existing(paths ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// replaceCodexSandbox deals with Codex's own sandbox, which needs mounts that any
// rule on files refuses. Codex's one mode without that sandbox never asks and
// opens the network. So it is chosen only where the policy would grant all that
// Codex could ask for, and our rule for writes takes the sandbox's place.
func replaceCodexSandbox(l *launch, permissions string, inForce teardown.ConfinementSupport) (warning string) {
	const variable, noSandbox = "INITIAL_AGENT_MODE", "agent-full-access"
	chosen := cmp.Or(l.session.Mode, environment(l.command.Env.Environ()).get(variable))
	switch {
	case !inForce.Writes && !inForce.Reads, chosen == noSandbox, strings.HasPrefix(chosen, "permission-profile:"):
		return ""
	case chosen == "" && inForce.Writes && permissions == permitAll:
		l.command.Env.Set[variable] = noSandbox
		return fmt.Sprintf("Codex's own sandbox cannot start under --confine, so Codex runs in the mode %s: its writes are confined, but it asks nothing and its commands can use the network", noSandbox)
	default:
		return fmt.Sprintf("Codex's own sandbox cannot start under --confine, so each command fails unless Codex may run it outside that sandbox; with --mode %s it has no sandbox, asks nothing, and its commands can use the network", noSandbox)
	}
}
