package teardown

import (
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// HelperEnv names the helper that the test binary runs.
const HelperEnv = helperEnv

// RegisterHelper lets an external test add to helpers.
func RegisterHelper(name string, run func()) { helpers[name] = run }

// RefuseGroupSignals answers every group signal with EPERM until the test ends.
func RefuseGroupSignals(t *testing.T) (refused func() int64) {
	return substitute(t, func(fault func(proc.Signal) error) faults { return faults{group: fault} }, always(syscall.EPERM))
}

// RefuseOneSweepSignal answers the sweep's first signal with EPERM.
func RefuseOneSweepSignal(t *testing.T) (refused func() int64) {
	return substitute(t, func(fault func(proc.Signal) error) faults { return faults{member: fault} }, once(syscall.EPERM))
}

func substitute(t *testing.T, place func(func(proc.Signal) error) faults, fault func(proc.Signal) error) func() int64 {
	var refused atomic.Int64
	old := native
	t.Cleanup(func() { native = old })
	native = place(func(s proc.Signal) error {
		err := fault(s)
		if err != nil {
			refused.Add(1)
		}
		return err
	}).system()
	return refused.Load
}
