package driver_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/teardown"
)

func TestMain(m *testing.M) {
	teardown.KeeperMain()
	goleak.VerifyTestMain(m)
}
