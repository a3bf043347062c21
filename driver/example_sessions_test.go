package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

func exampleSession(scenario stubagent.Scenario, cfg driver.SessionConfig) *driver.Session {
	session, err := exampleAgent(scenario, nil).NewSession(context.Background(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	return session
}

func ExampleToolCall() {
	test := stubagent.Tool{Title: "Test", Kind: acp.ToolExecute, Input: `{"command":"go test"}`, Output: "PASS"}
	session := exampleSession(stubagent.Scenario{Turn: stubagent.Steps{test}}, driver.SessionConfig{})
	defer session.Agent().Close()
	result, err := session.Run(context.Background(), driver.Text("Run the tests."))
	if err != nil {
		log.Fatal(err)
	}

	for _, call := range result.ToolCalls {
		if call.Command != "" {
			fmt.Printf("$ %s\n%s\n", call.Command, call.Output)
		}
		if call.ExitCode != nil && *call.ExitCode != 0 {
			fmt.Println("exit code", *call.ExitCode)
		}
	}
	// Output:
	// $ go test
	// PASS
}

func ExampleTurn_Steer() {
	ctx := context.Background()
	obey := stubagent.Steps{stubagent.AwaitSteer{}, stubagent.Say("Noted: ${answer.text}")}
	session := exampleSession(stubagent.Scenario{Steering: true, Turn: obey}, driver.SessionConfig{})
	defer session.Agent().Close()
	turn, err := session.Prompt(ctx, driver.Text("Fix the build."))
	if err != nil {
		log.Fatal(err)
	}

	message := driver.Text("Leave the tests alone.")
	steerErr := turn.Steer(ctx, message)
	result, err := turn.Wait()
	if err == nil && (errors.Is(steerErr, driver.ErrNotSteered) || errors.Is(steerErr, driver.ErrUnsupported)) {
		result, err = session.Run(ctx, message)
	}
	fmt.Println(result.Text, steerErr, err)
	// Output: Noted: Leave the tests alone. <nil> <nil>
}

func ExampleSession_Fork() {
	ctx := context.Background()
	session := exampleSession(stubagent.Scenario{Fork: true}, driver.SessionConfig{Mode: "ask"})
	defer session.Agent().Close()

	fork, err := session.Fork(ctx, driver.SessionConfig{Model: "stub-large", Permission: driver.AllowKinds(acp.ToolRead)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fork.State().Mode, fork.State().Model)
	// Output: ask stub-large
}

func ExampleAgent_RestoreSession() {
	ctx := context.Background()
	session := exampleSession(stubagent.Scenario{ForgetSettings: true}, driver.SessionConfig{Mode: "ask"})
	agent := session.Agent()
	defer agent.Close()

	stored, err := json.Marshal(session.Bookmark())
	if err := errors.Join(err, session.Close(ctx)); err != nil {
		log.Fatal(err)
	}

	var bookmark driver.Bookmark
	if err := json.Unmarshal(stored, &bookmark); err != nil {
		log.Fatal(err)
	}
	session, err = agent.RestoreSession(ctx, bookmark, driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolRead)})
	if errors.Is(err, driver.ErrSessionNotFound) {
		log.Fatal("the agent no longer has the history")
	} else if err != nil {
		log.Fatal(err)
	}
	fmt.Println(session.State().Mode)
	// Output: ask
}
