// Example is a Temporal worker that offers one agent, "reviewer", which is
// permitted to read and search, and the workflow FanOut.
//
//	example -address HOST:PORT -workspaces DIR -- COMMAND [ARG...]
package main

import (
	"errors"
	"flag"
	"log"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/acpdrive/acpdrive/acp"
	acptemporal "github.com/acpdrive/acpdrive/contrib/temporal"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func main() {
	teardown.KeeperMain()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	address := flag.String("address", "", "the Temporal server's `host:port`")
	queue := flag.String("queue", "agents", "the task queue")
	workspaces := flag.String("workspaces", "", "the `directory` whose subdirectories tasks may run in")
	size := flag.Int("size", 4, "the most agents at once")
	if flag.Parse(); *address == "" || *workspaces == "" || *size < 1 || flag.NArg() == 0 {
		return errors.New("usage: example -address HOST:PORT -workspaces DIR [-queue NAME] [-size N] -- COMMAND [ARG...]")
	}
	c, err := client.Dial(client.Options{HostPort: *address})
	if err != nil {
		return err
	}
	defer c.Close()

	stateDir, err := teardown.DefaultStateDir()
	if err != nil {
		return err
	}
	// If this process is killed, the keeper ends its agents, and the receipts
	// let the next worker see when they are gone.
	pool, err := driver.NewPool(driver.Command{Path: flag.Arg(0), Args: flag.Args()[1:]}, driver.PoolConfig{
		Size:    *size,
		Options: driver.Options{Teardown: teardown.Options{Keeper: true, StateDir: stateDir}},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()

	w := worker.New(c, *queue, worker.Options{
		MaxConcurrentActivityExecutionSize: *size,            // leaves the rest to other workers
		MaxHeartbeatThrottleInterval:       time.Second,      // bounds how late a cancellation is seen
		WorkerStopTimeout:                  30 * time.Second, // for turns to finish after SIGTERM
	})
	w.RegisterWorkflow(FanOut)
	err = acptemporal.Register(w, map[string]acptemporal.Agent{"reviewer": {
		Pool:       pool,
		Workspaces: *workspaces,
		Session:    driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolRead, acp.ToolSearch), IdleTimeout: 5 * time.Minute},
	}})
	if err != nil {
		return err
	}
	return w.Run(worker.InterruptCh())
}
