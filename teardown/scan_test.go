package teardown

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// slowKernel has thirty old processes, and takes its time over each.
type slowKernel struct {
	kernel
	each time.Duration
}

func (slowKernel) list() (all []entry, settled bool, _ error) {
	for pid := range 30 {
		all = append(all, entry{pid: 1<<30 + pid})
	}
	return all, true, nil
}

func (k slowKernel) inspect(int) (procInfo, error) {
	time.Sleep(k.each)
	return procInfo{}, nil
}

func TestScanIsGivenUpOnlyWhenItStandsStill(t *testing.T) {
	for each, want := range map[time.Duration]error{9 * time.Second: nil, time.Minute: errScanStuck} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := newSystem(slowKernel{each: each}).scan(query{since: 1}); !errors.Is(err, want) {
				t.Errorf("at %v a process: error = %v, want %v", each, err, want)
			}
			time.Sleep(time.Hour) // the pass ends
		})
	}
}
