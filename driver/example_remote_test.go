package driver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/acpdrive/acpdrive/driver"
)

func ExampleRemote() {
	ctx := context.Background()
	agent, err := driver.Start(ctx, driver.Command{
		Path: "docker", Args: []string{"exec", "-i", "box", "acpdrive", "exec", "--", "claude-agent-acp"},
	}, &driver.Options{
		Remote: &driver.Remote{Mounts: []driver.Mount{{Local: "project", Remote: "/work"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()

	// The agent is told /work/api, and may edit /work/api/src.
	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: "project/api", Permission: driver.AllowPaths("src")})
	if err != nil {
		log.Print(err)
		return
	}
	result, err := session.Run(ctx, driver.Text("Fix the failing test."))
	fmt.Println(result.Text, err)
}
