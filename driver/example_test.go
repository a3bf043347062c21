package driver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// exampleAgent connects to a stub in memory. A program would call driver.Start.
func exampleAgent(scenario stubagent.Scenario, opts *driver.Options) *driver.Agent {
	ctx := context.Background()
	fromClient, toAgent := io.Pipe()
	fromAgent, toClient := io.Pipe()
	go func() {
		defer toClient.Close()
		_ = stubagent.Serve(ctx, fromClient, toClient, scenario, nil)
	}()
	agent, err := driver.Connect(ctx, stdio.NewStream(fromAgent, toAgent, nil), opts)
	if err != nil {
		log.Fatal(err)
	}
	return agent
}

func ExampleSession_Run() {
	ctx := context.Background()
	agent := exampleAgent(stubagent.Scenario{Turn: stubagent.Steps{stubagent.Say("Working"), stubagent.AwaitCancel{}}}, nil)
	defer agent.Close()
	session, err := agent.NewSession(ctx, driver.SessionConfig{IdleTimeout: 50 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}

	result, err := session.Run(ctx, driver.Text("Fix the build."))
	if exit, ok := errors.AsType[*driver.ExitError](err); ok {
		fmt.Println("the agent", exit.Status, exit.Stderr)
	} else if errors.Is(err, context.DeadlineExceeded) {
		fmt.Println("timed out, having said:", result.Text)
	}
	// Output: timed out, having said: Working
}

func ExampleAgent_ReopenSession() {
	ctx, id := context.Background(), acp.SessionID("yesterday")
	agent := exampleAgent(stubagent.Scenario{
		Capabilities: `{"loadSession":true}`,
		Sessions:     []stubagent.Session{{ID: "yesterday", History: stubagent.Steps{stubagent.Say("Hello.")}}},
	}, nil)
	defer agent.Close()

	session, err := agent.ReopenSession(ctx, id, driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
		if chunk, ok := n.Update.(*acp.AgentMessageChunk); ok && n.Replayed {
			fmt.Println("earlier:", acp.TextOf(chunk.Content))
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(session.Origin())
	// Output:
	// earlier: Hello.
	// loaded
}

func ExampleFirstOf() {
	ctx := context.Background()
	askPerson := func(_ context.Context, r driver.PermissionRequest) (driver.Decision, error) {
		fmt.Println("may it", r.ToolCall.Title)
		return driver.Allow(), nil
	}
	policy := driver.FirstOf(
		driver.RejectKinds(acp.ToolDelete),
		driver.AllowKinds(acp.ToolRead, acp.ToolSearch),
		driver.AllOf(driver.AllowKinds(acp.ToolEdit), driver.AllowPaths()),
		driver.Ask(time.Minute, askPerson),
	)

	agent := exampleAgent(stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Ask{Title: "read a file", Kind: acp.ToolRead},
		stubagent.Ask{Title: "run the tests", Kind: acp.ToolExecute},
	}}, nil)
	defer agent.Close()
	session, err := agent.NewSession(ctx, driver.SessionConfig{Permission: policy})
	if err == nil {
		_, err = session.Run(ctx, driver.Text("Test this."))
	}
	fmt.Println(err)
	// Output:
	// may it run the tests
	// <nil>
}

func ExampleEvent() {
	opts := &driver.Options{OnEvent: func(e driver.Event) {
		if e.Kind == driver.EventTurnEnd {
			fmt.Println("turn:", e.Result.StopReason, e.Err)
		}
	}}

	agent := exampleAgent(stubagent.Scenario{}, opts)
	defer agent.Close()
	if session, err := agent.NewSession(context.Background(), driver.SessionConfig{}); err == nil {
		_, _ = session.Run(context.Background(), driver.Text("Hello."))
	}
	// Output: turn: end_turn <nil>
}
