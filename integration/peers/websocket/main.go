// Websocket streams one turn of an agent that is served over WebSocket. DIR is the
// session's directory on the server:
//
//	go -C integration/peers run ./websocket ws://127.0.0.1:8080/acp /srv/project "Explain this."
//
// ACP's network transport is a draft, so this is an example to copy and no API.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: websocket URL DIR PROMPT")
	}
	result, err := ask(context.Background(), os.Args[1], os.Args[2], os.Args[3], os.Stdout)
	if errors.Is(err, driver.ErrDisconnected) {
		log.Fatalf("\ncut short after %d bytes of the reply: %v", len(result.Text), err)
	} else if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("\n[%s]\n", result.StopReason)
}

// ask writes the reply to out as it comes. With an error, the result holds what had arrived.
func ask(ctx context.Context, url, dir, prompt string, out io.Writer) (driver.Result, error) {
	agent, err := connect(ctx, url)
	if err != nil {
		return driver.Result{}, err
	}
	defer agent.Close()

	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: dir, Permission: driver.AllowKinds(acp.ToolRead)})
	if err != nil {
		return driver.Result{}, err
	}
	turn, err := session.Prompt(ctx, driver.Text(prompt))
	if err != nil {
		return driver.Result{}, err
	}
	for update := range turn.Updates() {
		if chunk, ok := update.(*acp.AgentMessageChunk); ok {
			fmt.Fprint(out, acp.TextOf(chunk.Content))
		}
	}
	return turn.Wait()
}
