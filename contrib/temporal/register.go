package acptemporal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/acpdrive/acpdrive/driver"
)

// An Agent is what a worker offers under one name. At least one of Session.Dir
// and Workspaces must be set.
type Agent struct {
	// Pool lends the agents. Close it after the worker has stopped.
	Pool *driver.Pool
	// Session configures the session of every task, so its hooks are called for
	// several at once. If its Dir is empty, a task must name a workspace.
	Session driver.SessionConfig
	// Workspaces is a directory in whose immediate subdirectories a task may
	// ask to run, be they there already or made later. Links, and names that
	// begin with a dot, do not count. Nor does anything deeper: that would move
	// the relative paths of a policy.
	Workspaces string
	// Exclusive makes different tasks take turns in a directory, as the attempts
	// of one task always do. It binds only the agents that set it. A task's wait
	// counts towards its StartToCloseTimeout.
	Exclusive bool
}

// Register adds the activity to a worker, or says what is wrong with agents.
// Every worker of a task queue should offer the same names and workspaces: a
// task that names another fails, and is not retried.
func Register(w worker.ActivityRegistry, agents map[string]Agent) error {
	if len(agents) == 0 {
		return errors.New("register agents: there are none")
	}
	for name, agent := range agents {
		if err := agent.check(); err != nil {
			return fmt.Errorf("register agent %q: %w", name, err)
		}
	}
	w.RegisterActivityWithOptions(offer(maps.Clone(agents)).runTurn, activity.RegisterOptions{Name: ActivityName})
	return nil
}

func (a Agent) check() (err error) {
	switch {
	case a.Pool == nil:
		err = errors.New("it has no pool")
	case a.Workspaces != "":
		if remote := a.Pool.Config().Options.Remote; remote != nil && len(remote.Mounts) == 0 {
			return errors.New("its Workspaces are on this machine, and the remote agent has no mount")
		}
		_, err = os.ReadDir(a.Workspaces)
	case a.Session.Dir == "":
		err = errors.New("it has neither Session.Dir nor Workspaces")
	}
	return err
}

type offer map[string]Agent

// admit returns the pool and the session that a task may have.
func (o offer) admit(task Task) (Agent, error) {
	agent, ok := o[task.Agent]
	if !ok {
		return agent, invalidf("no agent %.100q: this worker has %q", task.Agent, slices.Sorted(maps.Keys(o)))
	}
	// Agents trim a prompt, and JavaScript takes a BOM for white space.
	switch prompt := strings.TrimLeftFunc(task.Prompt, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }); {
	case prompt == "":
		return agent, invalidf("the prompt is blank")
	case prompt[0] == '/':
		return agent, invalidf(`the prompt begins with "/", which makes it a command to the agent`)
	}
	var err error
	agent.Session.Dir, err = agent.directory(task.Workspace)
	return agent, err
}

// directory looks the name up in a listing, so it is never read as a path.
func (a Agent) directory(workspace string) (string, error) {
	switch {
	case workspace == "" && a.Session.Dir == "":
		return "", invalidf("the task names no workspace, and the agent needs one")
	case workspace == "":
		return a.Session.Dir, nil
	case a.Workspaces == "":
		return "", invalidf("the task names workspace %.100q, and the agent has none", workspace)
	}
	entries, err := os.ReadDir(a.Workspaces)
	if err != nil {
		return "", fmt.Errorf("list workspaces: %w", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name == workspace && entry.Type() == os.ModeDir && name[0] != '.' {
			return filepath.Join(a.Workspaces, name), nil
		}
	}
	return "", invalidf("no workspace %.100q: it must be the name of a directory right inside %s", workspace, a.Workspaces)
}
