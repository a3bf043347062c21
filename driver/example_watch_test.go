package driver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

func ExampleSession_Watch() {
	ctx := context.Background()
	deploy := stubagent.Ask{Title: "Deploy", Allowed: stubagent.Steps{stubagent.Say("It is "), stubagent.Say("deployed.")}}
	agent := exampleAgent(stubagent.Scenario{Turn: stubagent.Steps{deploy}}, nil)
	defer agent.Close()

	session, err := agent.NewSession(ctx, driver.SessionConfig{WatchBytes: 8 << 20, Permission: driver.AskWatchers()})
	if err != nil {
		log.Fatal(err)
	}
	go session.Run(ctx, driver.Text("Ship it.")) //nolint:errcheck // the turn's last entry has its error

	var conversation driver.Conversation
	for entry, err := range session.Watch(ctx, conversation.Cursor) {
		if err == nil && entry.Kind == driver.EntryQuestion {
			err = session.Answer(ctx, entry.Cursor, driver.Allow())
		}
		if err != nil {
			log.Fatal(err)
		}
		if conversation.Add(entry); entry.Kind == driver.EntryTurnEnd {
			break
		}
	}

	for _, entry := range conversation.Entries {
		if message, ok := entry.Update.(*acp.AgentMessageChunk); ok {
			fmt.Println(acp.TextOf(message.Content))
		} else {
			fmt.Println(entry.Kind)
		}
	}
	// Output:
	// turn_start
	// tool_call
	// question
	// answer
	// It is deployed.
	// turn_end
}
