package cli_test

import (
	"fmt"
	"strings"
	"testing"

	stub "github.com/acpdrive/acpdrive/stubagent"
)

func TestAVerdictComesBeforeItsToolsOutcome(t *testing.T) {
	t.Parallel()
	const calls = 30
	c, _ := runOn(t, stub.Scenario{Turn: stub.Steps{
		stub.Repeat{Times: calls, Steps: stub.Steps{
			// These lines share a queue with the verdict, and hold it up.
			stub.Stderr(strings.Repeat("noise\n", 300)),
			stub.Tool{Title: "step ${i}", Steps: stub.Steps{stub.Ask{}}},
		}},
	}}, "--permissions", "allow", "--verbose", "go")
	c.wantExit(0)
	for i := range calls {
		if _, after, _ := strings.Cut(c.stderr.String(), fmt.Sprintf("allowed: step %d\n", i)); !strings.Contains(after, fmt.Sprintf("✓ step %d\n", i)) {
			t.Fatalf("the outcome of step %d does not follow its verdict", i)
		}
	}
}
