package teardown_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/acpdrive/acpdrive/teardown"
)

// A host reaps when it starts, to end what an earlier run of it left.
func ExampleReap() {
	ctx := context.Background()
	stateDir, err := os.MkdirTemp("", "state") // or teardown.DefaultStateDir()
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(stateDir)

	findings, err := teardown.Reap(ctx, stateDir, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range findings {
		if f.Verdict == teardown.VerdictFailure {
			log.Printf("process %d, receipt %q: %s", f.PID, f.Receipt, f.Diagnostic)
		}
	}
	fmt.Println(len(findings), "findings")
	// Output: 0 findings
}
