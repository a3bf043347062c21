//go:build linux

// Insandbox runs a command in the real-agent tests' sandbox, with the mock
// model up and the npm agents on PATH. scripts/in-sandbox builds and runs it.
package main

import (
	"fmt"
	"os"

	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
)

func main() {
	sandbox.Init()
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: insandbox COMMAND [ARG...]")
		os.Exit(2)
	}
	code, err := sandbox.Run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "insandbox:", err)
		os.Exit(125)
	}
	os.Exit(code)
}
