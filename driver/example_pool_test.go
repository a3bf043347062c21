package driver_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

func ExampleNewPool() {
	ctx := context.Background()
	pool, err := driver.NewPool(driver.Command{Path: "gemini", Args: []string{"--acp"}}, driver.PoolConfig{Size: 8, Warm: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	var wg sync.WaitGroup
	for _, dir := range []string{"api", "web", "worker"} {
		wg.Go(func() {
			result, err := pool.Run(ctx, driver.SessionConfig{Dir: dir, Timeout: 10 * time.Minute}, driver.Text("Review this."))
			fmt.Println(dir, result.Text, err)
		})
	}
	wg.Wait()
}

// poolDialStub reaches an agent in memory that echoes each prompt.
func poolDialStub(context.Context) (driver.Conn, error) {
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		_ = stubagent.Serve(context.Background(), theirs, theirs, stubagent.Scenario{}, nil)
	}()
	return stdio.NewStream(ours, ours, nil), nil
}

func ExamplePool_Run() {
	pool, err := driver.NewDialPool(poolDialStub, driver.PoolConfig{Size: 1, MaxUses: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	for _, prompt := range []string{"one", "two", "three"} {
		result, err := pool.Run(context.Background(), driver.SessionConfig{}, driver.Text(prompt))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Text, "on agent", pool.Stats().Starts)
	}
	// Output:
	// one on agent 1
	// two on agent 1
	// three on agent 2
}

func ExamplePool_Do() {
	pool, err := driver.NewDialPool(poolDialStub, driver.PoolConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	err = pool.Do(context.Background(), func(ctx context.Context, agent *driver.Agent) error {
		session, err := agent.NewSession(ctx, driver.SessionConfig{})
		if err != nil {
			return err
		}
		for _, prompt := range []string{"Write the test.", "Make it pass."} {
			result, err := session.Run(ctx, driver.Text(prompt))
			if err != nil {
				return err
			}
			fmt.Println(result.Text)
		}
		return nil // the pool closes the session
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// Write the test.
	// Make it pass.
}
