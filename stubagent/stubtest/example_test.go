package stubtest_test

import (
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// A test can hold an agent at a known point, with no sleep.
func Example() {
	var t *testing.T // the test's own

	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Pause("working"), stubagent.Say("done")}})
	session, err := stub.Start(nil).NewSession(t.Context(), driver.SessionConfig{})
	if err != nil {
		t.Fatal(err)
	}
	turn, err := session.Prompt(t.Context(), driver.Text("go"))
	if err != nil {
		t.Fatal(err)
	}
	stub.AwaitMark("working") // the turn is now under way
	stub.Release("working")
	if result, err := turn.Wait(); err != nil || result.Text != "done" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}
