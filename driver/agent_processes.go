package driver

import (
	"context"
	"fmt"

	"github.com/acpdrive/acpdrive/teardown"
)

var errNoProcess = fmt.Errorf("%w: the agent is reached through a connection, and has no process here", ErrUnsupported)

// Processes lists the agent's live tree, oldest first: the agent, all that it has
// started, and its hosted terminals. Known credentials are redacted from the
// commands. An error may come with processes.
func (a *Agent) Processes() ([]teardown.Member, error) {
	tree := a.link.tree()
	if tree == nil {
		return nil, errNoProcess
	}
	members, err := tree.Members()
	for _, m := range members {
		for i, word := range m.Command {
			m.Command[i] = a.secrets.Text(word)
		}
	}
	return members, err
}

// EndProcesses ends processes that [Agent.Processes] listed, with their descendants,
// and keeps the agent. It works as [teardown.Process.End] does.
func (a *Agent) EndProcesses(ctx context.Context, processes ...teardown.Member) ([]teardown.Survivor, error) {
	tree := a.link.tree()
	if tree == nil {
		return nil, errNoProcess
	}
	return tree.End(ctx, processes...)
}

// Resources returns what the agent's tree has used so far, its hosted terminals
// included. It is zero for an agent that has no process.
func (a *Agent) Resources() teardown.Resources {
	if tree := a.link.tree(); tree != nil {
		return tree.Resources()
	}
	return teardown.Resources{}
}
