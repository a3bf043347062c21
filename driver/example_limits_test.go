package driver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func ExampleCommand_limits() {
	ctx := context.Background()
	agent, err := driver.Start(ctx, driver.Command{
		Path: "gemini", Args: []string{"--acp"},
		Limits: teardown.Limits{MemoryBytes: 2 << 30, Processes: 200},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()

	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: ".", Permission: driver.AllowAll()})
	if err != nil {
		log.Print(err)
		return
	}
	result, err := session.Run(ctx, driver.Text("Start the dev server."))
	if limit, ok := errors.AsType[*teardown.LimitError](err); ok {
		fmt.Println(limit, "after:", result.Text)
		return
	}

	processes, err := agent.Processes()
	for _, p := range processes {
		if slices.Contains(p.Ports, 3000) {
			_, err = agent.EndProcesses(ctx, p)
		}
	}
	if err != nil {
		log.Print(err)
	}
}
