package acp_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/acpdrive/acpdrive/acp"
)

func ExampleUnmarshalUpdate() {
	for _, line := range []string{
		`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Hello"}}`,
		`{"sessionUpdate":"weather","sky":"clear"}`,
	} {
		update, err := acp.UnmarshalUpdate([]byte(line))
		if err != nil {
			log.Fatal(err)
		}
		switch u := update.(type) {
		case *acp.AgentMessageChunk:
			fmt.Println(acp.TextOf(u.Content))
		case *acp.UnknownUpdate:
			fmt.Printf("%s: %s\n", u.Kind, u.Raw)
		}
	}
	// Output:
	// Hello
	// weather: {"sessionUpdate":"weather","sky":"clear"}
}

func ExampleMarshal() {
	data, err := acp.Marshal(acp.PromptRequest{
		SessionID: "s1",
		Prompt:    []acp.ContentBlock{&acp.TextContent{Text: "Hello"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(data))
	// Output: {"sessionId":"s1","prompt":[{"type":"text","text":"Hello"}]}
}

func ExampleToolCall_Apply() {
	call := acp.ToolCall{ToolCallID: "c1", Title: "Run the tests", Kind: acp.ToolExecute}
	call.Apply(&acp.ToolCallUpdate{ToolCallID: "c1", Status: acp.ToolCompleted})
	fmt.Printf("%s: %s\n", call.Title, call.Status)
	// Output: Run the tests: completed
}

func ExampleSessionConfigSelectOptions_All() {
	var option acp.SessionConfigOption
	err := acp.Unmarshal([]byte(`{"type":"select","id":"model","name":"Model","currentValue":"small","options":[
		{"group":"local","name":"Local","options":[{"value":"small","name":"Small"}]},
		{"group":"hosted","name":"Hosted","options":[{"value":"large","name":"Large"}]}]}`), &option)
	if err != nil {
		log.Fatal(err)
	}
	for _, choice := range option.Options.All() {
		fmt.Println(choice.Name, choice.Value == option.CurrentValue)
	}
	// Output:
	// Small true
	// Large false
}

func ExampleError() {
	var err error = &acp.Error{Code: acp.CodeAuthRequired, Message: "Please log in"}
	fmt.Println(errors.Is(err, acp.ErrAuthRequired), err)
	// Output: true Please log in (code -32000)
}
