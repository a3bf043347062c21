package teardown

import (
	"os"
	"syscall"
	"testing"

	"go.uber.org/goleak"
)

// helperEnv makes the test binary run one of helpers in place of the tests.
const helperEnv = "TEARDOWN_TEST_HELPER"

// helpers is filled by the init functions of the test files.
var helpers = map[string]func(){}

func TestMain(m *testing.M) {
	KeeperMain()
	if name := os.Getenv(helperEnv); name != "" {
		helpers[name]()
		syscall.Exit(0)
	}
	goleak.VerifyTestMain(m)
}
