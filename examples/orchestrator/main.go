// Orchestrator gives its arguments as a task to three agents at once. Each may
// read, and edit in a folder of its own. Ctrl-C cancels them all.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func main() {
	teardown.KeeperMain() // with Keeper below, even SIGKILL leaves nothing
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var wg sync.WaitGroup
	for dir, command := range map[string]driver.Command{
		"claude":   {Path: "claude-agent-acp"},
		"gemini":   {Path: "gemini", Args: []string{"--acp"}},
		"opencode": {Path: "opencode", Args: []string{"acp"}},
	} {
		wg.Go(func() {
			result, err := run(ctx, command, dir, strings.Join(os.Args[1:], " "))
			fmt.Printf("%s: %s %q, error: %v\n", dir, result.StopReason, result.Text, err)
		})
	}
	wg.Wait()
}

func run(ctx context.Context, command driver.Command, dir, task string) (result driver.Result, err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return result, err
	}
	agent, err := driver.Start(ctx, command, &driver.Options{
		Files:    &driver.Files{},
		Teardown: teardown.Options{Keeper: true},
		OnEvent:  func(e driver.Event) { fmt.Fprintln(os.Stderr, dir, e.Kind) },
	})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, agent.Close()) }()
	session, err := agent.NewSession(ctx, driver.SessionConfig{
		Dir: dir, Timeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute,
		Permission: driver.FirstOf(driver.AllowKinds(acp.ToolRead, acp.ToolSearch), driver.AllOf(driver.AllowKinds(acp.ToolEdit), driver.AllowPaths())),
	})
	if err != nil {
		return result, err
	}
	return session.Run(ctx, driver.Text(task))
}
