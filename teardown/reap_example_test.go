package teardown_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/acpdrive/acpdrive/teardown"
)

// A host reaps when it starts, to end what an earlier run of it left. That
// run set Options.Label to the same text.
func ExampleReap() {
	ctx := context.Background()
	stateDir, err := os.MkdirTemp("", "state") // or teardown.DefaultStateDir()
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(stateDir)

	findings, err := teardown.Reap(ctx, stateDir, &teardown.ReapOptions{Label: "orchestrator-1", Wait: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range findings {
		if f.Verdict == teardown.VerdictFailure || f.Report != nil && f.Report.Unverified != "" {
			log.Printf("process %d, receipt %q: %s", f.PID, f.Receipt, f.Diagnostic)
		}
	}
	fmt.Println(len(findings), "findings")
	// Output: 0 findings
}
