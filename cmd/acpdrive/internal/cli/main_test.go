package cli_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/cli"
	"github.com/acpdrive/acpdrive/teardown"
)

// TestMain puts this binary in PATH as acpdrive.
func TestMain(m *testing.M) {
	teardown.KeeperMain()
	if os.Getenv("GORACE") == "" {
		os.Setenv("GORACE", "atexit_sleep_ms=0")
	}
	testscript.Main(m, map[string]func(){"acpdrive": func() { os.Exit(cli.Main(os.Args[1:])) }})
}
