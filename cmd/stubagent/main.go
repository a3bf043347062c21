// Stubagent is a scripted ACP agent for tests. Run it with --help for its
// flags; docs/testing.md is the manual.
package main

import (
	"os"

	"github.com/acpdrive/acpdrive/stubagent"
)

func main() { os.Exit(stubagent.Main(os.Args[1:])) }
