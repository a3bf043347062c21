// Ours does the jobs with acpdrive's public API.
package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

var ctx = context.Background()

func main() {
	teardown.KeeperMain()
	runners := work.Runners(func(job work.Job, tally *work.Tally) (work.Client, error) { return open(job, tally) })
	runners[work.Sessions] = sessions
	runners[work.Slow] = slow
	runners[work.Watchers] = watchers
	runners[work.Agents] = agents
	runners[work.Stop] = stop
	runners[work.Receipts] = receipts
	runners[work.Abandon] = abandon
	runners[work.Batch] = batch
	runners[work.Watch] = watch
	runners[work.Runaway] = runaway
	work.Main(runners)
}

type client struct {
	session  *driver.Session
	tally    *work.Tally
	onUpdate bool
}

func start(job work.Job, stop teardown.Options, flags ...string) (*driver.Agent, error) {
	stop.Keeper, stop.KeeperPath = job.Keeper, job.KeeperPath
	if job.Receipts {
		stop.StateDir = stateDir(job)
	}
	cmd := driver.Command{Path: job.Agent[0], Args: append(flags, job.Agent[1:]...)}
	cmd.Limits.MemoryBytes = job.MaxMemory
	if job.Confine {
		cmd.Confine = teardown.ConfineTo(job.Dir)
	}
	if job.Protocol < 2 {
		return driver.Start(ctx, cmd, &driver.Options{Files: &driver.Files{ReadOnly: true}, Teardown: stop})
	}
	agent, err := driver.Start(ctx, cmd, &driver.Options{Protocol: job.Protocol, Teardown: stop})
	if err == nil && agent.ProtocolVersion() != job.Protocol {
		return nil, errors.Join(errors.New("the agent fell back to ACP v1"), agent.Close())
	}
	return agent, err
}

func stateDir(job work.Job) string { return filepath.Join(job.Dir, "state") }

func open(job work.Job, tally *work.Tally) (*client, error) {
	agent, err := start(job, teardown.Options{})
	if err != nil {
		return nil, err
	}
	c, err := join(agent, job, tally)
	if err != nil {
		return nil, errors.Join(err, agent.Close())
	}
	return c, nil
}

// join opens another session of the agent.
func join(agent *driver.Agent, job work.Job, tally *work.Tally) (*client, error) {
	cfg := driver.SessionConfig{Dir: job.Dir, Permission: driver.AllowAll()}
	if job.OnUpdate {
		cfg.OnUpdate = func(n driver.SessionUpdate) { consume(n.Update, tally) }
	}
	session, err := agent.NewSession(ctx, cfg)
	return &client{session, tally, job.OnUpdate}, err
}

func (c *client) Prompt(text string) error {
	if c.onUpdate {
		_, err := c.session.Run(ctx, driver.Text(text))
		return err
	}
	turn, err := c.session.Prompt(ctx, driver.Text(text))
	if err != nil {
		return err
	}
	for update := range turn.Updates() {
		consume(update, c.tally)
	}
	_, err = turn.Wait()
	return err
}

func (c *client) Close() error { return c.session.Agent().Close() }

func consume(update acp.Update, tally *work.Tally) {
	switch u := update.(type) {
	case *acp.AgentMessageChunk:
		tally.Add(acp.TextOf(u.Content))
	case *acp.ToolCall:
		tally.Add(string(u.ToolCallID))
	case *acp.ToolCallUpdate:
		if len(u.Content) > 0 {
			tally.Add(u.Content[0].(*acp.Diff).NewText)
		} else {
			tally.Add(string(u.ToolCallID))
		}
	}
}
