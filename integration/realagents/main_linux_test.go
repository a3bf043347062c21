package realagents

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
)

// noSandbox says why the tests could not be run again in a sandbox.
var noSandbox error

// TestMain runs the tests again in a sandbox. The test binary also plays the
// keeper, the stub agent and a host to be killed.
func TestMain(m *testing.M) {
	teardown.KeeperMain()
	sandbox.Init()
	if sandbox.Inside() {
		switch args := append(os.Args[1:], ""); args[0] {
		case "stubagent":
			os.Exit(stubagent.Main(os.Args[2:]))
		case "host":
			fmt.Fprintln(os.Stderr, "host:", host(args[1], args[2]))
			os.Exit(1)
		}
		os.Exit(m.Run())
	}
	code, err := rerunInSandbox()
	switch {
	case errors.Is(err, sandbox.ErrUnavailable):
		noSandbox = err
		code = m.Run()
	case err != nil:
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func rerunInSandbox() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// Go's caches let a test build the acpdrive command without a network.
	env := []string{"GOPROXY=off", "GORACE=atexit_sleep_ms=0"}
	if os.Getenv("CI") == "true" { // a test that lacks a tool must fail in there too
		env = append(env, "CI=true")
	}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		if value, err := exec.Command("go", "env", name).Output(); err == nil {
			env = append(env, name+"="+strings.TrimSpace(string(value)))
		}
	}
	return sandbox.Run(append([]string{self}, os.Args[1:]...), env...)
}

// needSandbox stands before every start of an agent.
func needSandbox(t *testing.T) {
	t.Helper()
	switch {
	case os.Getenv(schematest.EnvNodeModules) == "":
		t.Skipf("%s is not set: run scripts/test-real-agents", schematest.EnvNodeModules)
	case sandbox.Inside():
	case os.Getenv("CI") == "true":
		t.Fatal(noSandbox)
	default:
		t.Skip(noSandbox)
	}
}
