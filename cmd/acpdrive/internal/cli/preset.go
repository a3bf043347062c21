package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

const stubPreset = "stub"

var errNotInPath = errors.New("not in PATH")

// presets are the agents that --agent knows, besides the stub.
var presets = map[string]struct {
	command    []string
	npmPackage string
}{
	"claude":   {[]string{"claude-agent-acp"}, "@agentclientprotocol/claude-agent-acp"},
	"codex":    {[]string{"codex-acp"}, "@agentclientprotocol/codex-acp"},
	"copilot":  {[]string{"copilot", "--acp"}, "@github/copilot"},
	"gemini":   {[]string{"gemini", "--acp"}, "@google/gemini-cli"},
	"opencode": {[]string{"opencode", "acp"}, "opencode-ai"},
	"pi":       {[]string{"pi-acp"}, "pi-acp @earendil-works/pi-coding-agent"},
	"qwen":     {[]string{"qwen", "--acp"}, "@qwen-code/qwen-code"},
}

func presetNames() []string { return append(slices.Sorted(maps.Keys(presets)), stubPreset) }

func presetCommand(name string) (driver.Command, error) {
	p := presets[name]
	if _, err := exec.LookPath(p.command[0]); err != nil {
		return driver.Command{}, fmt.Errorf("%s is %w; install it with: npm install -g %s", p.command[0], errNotInPath, p.npmPackage)
	}
	return driver.Command{Path: p.command[0], Args: p.command[1:]}, nil
}

// stubAgentCommand runs this binary again as the stub.
func stubAgentCommand(scenario string) (driver.Command, error) {
	args := []string{stubCommand}
	if scenario != "" {
		// A pipe, as from <(...), would be used up by the check that follows.
		if info, err := os.Stat(scenario); err == nil && !info.Mode().IsRegular() && !slices.Contains(stubagent.Builtins(), strings.ToLower(scenario)) {
			return driver.Command{}, usagef("--scenario: %q is not a regular file", scenario)
		}
		if _, err := stubagent.Load(scenario); errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(scenario, `./\`) {
			return driver.Command{}, usagef("--scenario: %q is neither a file nor one of %s", scenario, strings.Join(stubagent.Builtins(), ", "))
		} else if err != nil {
			return driver.Command{}, usagef("--scenario: %w", err)
		}
		args = append(args, "--scenario", scenario)
	}
	self, err := os.Executable()
	return driver.Command{Path: self, Args: args}, err
}
