package stubagent_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/acpdrive/acpdrive/stubagent"
)

func ExampleServe() {
	scenario := stubagent.Scenario{On: map[string]stubagent.Steps{
		"initialize": {stubagent.Raw("a banner\n"), stubagent.Reply(`{"protocolVersion":1}`), stubagent.Exit(3)},
	}}
	client := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
	fmt.Println(stubagent.Serve(context.Background(), client, os.Stdout, scenario, nil))
	// Output:
	// a banner
	// {"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}
	// stub exited with status 3
}

func ExampleParse() {
	_, err := stubagent.Parse([]byte(`version: 1
turn:
  - say: hello
  - sleep: 2
`))
	fmt.Println(err)
	// Output: line 4: sleep wants a duration such as 500ms or 2s, not "2"
}
