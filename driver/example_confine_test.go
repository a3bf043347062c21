package driver_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func ExampleCommand_confine() {
	ctx := context.Background()
	home, err := os.UserHomeDir()
	if err != nil {
		log.Fatal(err)
	}
	agent, err := driver.Start(ctx, driver.Command{
		Path: "gemini", Args: []string{"--acp"},
		Confine: teardown.ConfineTo("worktree", filepath.Join(home, ".gemini")),
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()
	fmt.Println(agent.Confined().Writable)
}

func ExamplePoolConfig_confine() {
	ctx, gemini, state := context.Background(), driver.Command{Path: "gemini", Args: []string{"--acp"}}, os.ExpandEnv("$HOME/.gemini")
	pool, err := driver.NewPool(gemini, driver.PoolConfig{
		Confine: func(dirs ...string) teardown.Confinement {
			return teardown.ConfineTo(append(dirs, state)...)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	result, err := pool.Run(ctx, driver.SessionConfig{Dir: "worktree", Permission: driver.AllowAll()}, driver.Text("Fix the build."))
	fmt.Println(result.Text, err)
}
