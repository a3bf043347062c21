// Quickstart streams one turn of the agent that its arguments name:
//
//	go run ./examples/quickstart gemini --acp
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: quickstart COMMAND [ARG...]")
	}
	if err := explain(context.Background(), driver.Command{Path: os.Args[1], Args: os.Args[2:]}); err != nil {
		log.Fatal(err)
	}
}

func explain(ctx context.Context, command driver.Command) error {
	agent, err := driver.Start(ctx, command, nil)
	if err != nil {
		return err
	}
	defer agent.Close() // ends the agent and all that it started

	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: ".", Permission: driver.AllowKinds(acp.ToolRead)})
	if err != nil {
		return err
	}
	turn, err := session.Prompt(ctx, driver.Text("Explain this repository."))
	if err != nil {
		return err
	}
	for update := range turn.Updates() {
		if chunk, ok := update.(*acp.AgentMessageChunk); ok {
			fmt.Print(acp.TextOf(chunk.Content))
		}
	}
	result, err := turn.Wait() // a crash carries the exit status and the end of stderr
	fmt.Printf("\n[%s]\n", result.StopReason)
	return err
}
