// Command acpdrive-keeper is the smallest keeper: the binary to name in
// teardown.Options.KeeperPath when the host's own is large, or cannot call
// teardown.KeeperMain.
package main

import (
	"fmt"
	"os"

	"github.com/acpdrive/acpdrive/teardown"
)

func main() {
	teardown.KeeperMain()
	fmt.Fprintln(os.Stderr, "acpdrive-keeper is started by the acpdrive library: name it in Options.KeeperPath")
	os.Exit(2)
}
