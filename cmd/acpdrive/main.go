// Acpdrive runs coding agents over the Agent Client Protocol, and leaves
// nothing of them running. Run it with --help; docs/cli.md is the manual.
package main

import (
	"os"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/cli"
	"github.com/acpdrive/acpdrive/teardown"
)

func main() {
	teardown.KeeperMain()
	os.Exit(cli.Main(os.Args[1:]))
}
