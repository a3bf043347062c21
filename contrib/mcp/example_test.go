package acpmcp_test

import (
	"context"
	"fmt"
	"log"

	acpmcp "github.com/acpdrive/acpdrive/contrib/mcp"
	"github.com/acpdrive/acpdrive/driver"
)

func Example() {
	ctx := context.Background()
	agent, err := driver.Start(ctx, driver.Command{Path: "claude-agent-acp"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()

	type query struct {
		ID int `json:"id" jsonschema:"the ticket's number"`
	}
	ticket := acpmcp.NewTool("ticket", "Read a ticket.", func(ctx context.Context, q query) (string, error) {
		return fmt.Sprintf("Ticket %d: the login page is slow.", q.ID), nil
	})
	session, err := acpmcp.Open(ctx, agent.NewSession, driver.SessionConfig{Permission: driver.AllowAll()}, ticket)
	if err != nil {
		log.Print(err)
		return
	}
	result, err := session.Run(ctx, driver.Text("What is ticket 42 about?"))
	fmt.Println(result.Text, err)
}
