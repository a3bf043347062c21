//go:build unix

package driver_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

func TestACallGivesWhatItsHostedTerminalRan(t *testing.T) {
	const calls = 18 // more than the released terminals that are kept
	tool := stubagent.Tool{Title: "Test", Steps: stubagent.Steps{stubagent.Terminal{Command: "sh", Args: []string{"-c", "echo a; exit 3"}}}}
	r := hostedStart(t, hostedSetup{
		opts:     driver.Options{Terminals: &driver.Terminals{}},
		scenario: stubagent.Scenario{Turn: slices.Repeat(stubagent.Steps{tool}, calls)},
	})
	result, err := r.session.Run(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	same(t, calls, len(result.ToolCalls))
	for _, call := range result.ToolCalls {
		same(t, ranCommand{"sh -c 'echo a; exit 3'", "a\n", false, new(3)}, commandOf(call))
	}
}

func TestAHostedTerminalIsReadAgainWhenTheTurnEnds(t *testing.T) {
	const show = `{"sessionUpdate":"tool_call","toolCallId":"t","title":"Test","status":"completed","content":[{"type":"terminal","terminalId":%s}]}`
	const id = `"${made.result.terminalId}"`
	r := hostedStart(t, hostedSetup{
		opts: driver.Options{Terminals: &driver.Terminals{}},
		scenario: stubagent.Scenario{Turn: stubagent.Steps{
			stubagent.Call{Method: "terminal/create", Params: `{"command":"until [ -e shown ]; do sleep 0.01; done; echo late"}`, As: "made"},
			stubagent.Update(fmt.Sprintf(show, id)),
			stubagent.Terminal{Command: "touch shown"},
			stubagent.Call{Method: "terminal/wait_for_exit", Params: `{"terminalId":` + id + `}`},
		}},
	})
	result, err := r.session.Run(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	same(t, "late\n", result.ToolCalls[0].Output)
	same(t, new(0), result.ToolCalls[0].ExitCode)
}
