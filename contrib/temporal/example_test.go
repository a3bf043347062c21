package acptemporal_test

import (
	"go.temporal.io/sdk/workflow"

	acptemporal "github.com/acpdrive/acpdrive/contrib/temporal"
)

// The folder "example" has a whole worker, and a workflow that fans out.
func ExampleRunTurn() {
	review := func(ctx workflow.Context, repo string) (string, error) {
		task := acptemporal.Task{Agent: "reviewer", Workspace: repo, Prompt: "Review the last commit."}
		var result acptemporal.Result
		err := acptemporal.RunTurn(ctx, task).Get(ctx, &result)
		return result.Text, err
	}
	_ = review // for a worker's RegisterWorkflow
}
