// Orchestrator gives its argument as a task to three agents at once. They may
// read, and edit within the current directory. Ctrl-C cancels them all.
package main

import (
	"context"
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
	teardown.KeeperMain()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var wg sync.WaitGroup
	for _, command := range []driver.Command{
		{Path: "claude-agent-acp"},
		{Path: "gemini", Args: []string{"--acp"}},
		{Path: "opencode", Args: []string{"acp"}},
	} {
		wg.Go(func() {
			result, err := run(ctx, command, strings.Join(os.Args[1:], " "))
			fmt.Printf("%s: %s %q, error: %v\n", command.Path, result.StopReason, result.Text, err)
		})
	}
	wg.Wait()
}

func run(ctx context.Context, command driver.Command, task string) (driver.Result, error) {
	agent, err := driver.Start(ctx, command, &driver.Options{
		Files:    &driver.Files{},
		Teardown: teardown.Options{Keeper: true},
	})
	if err != nil {
		return driver.Result{}, err
	}
	defer agent.Close()
	session, err := agent.NewSession(ctx, driver.SessionConfig{
		Permission: driver.FirstOf(
			driver.AllowKinds(acp.ToolRead, acp.ToolSearch),
			driver.AllOf(driver.AllowKinds(acp.ToolEdit), driver.AllowPaths()),
		),
		Timeout:     10 * time.Minute,
		IdleTimeout: 2 * time.Minute,
	})
	if err != nil {
		return driver.Result{}, err
	}
	return session.Run(ctx, driver.Text(task))
}
