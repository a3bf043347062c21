package scan

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// slowKernel has thirty old processes, and takes its time over each.
type slowKernel struct {
	proc.Kernel
	each time.Duration
}

func (slowKernel) List() (all []proc.Entry, settled bool, _ error) {
	for pid := range 30 {
		all = append(all, proc.Entry{PID: 1<<30 + pid})
	}
	return all, true, nil
}

func (k slowKernel) Inspect(int) (proc.Info, error) {
	time.Sleep(k.each)
	return proc.Info{}, nil
}

func TestScanIsGivenUpOnlyWhenItStandsStill(t *testing.T) {
	for each, want := range map[time.Duration]error{9 * time.Second: nil, time.Minute: ErrStuck} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := New(slowKernel{each: each}).Scan(Query{Since: 1}); !errors.Is(err, want) {
				t.Errorf("at %v a process: error = %v, want %v", each, err, want)
			}
			time.Sleep(time.Hour) // the pass ends
		})
	}
}

// gatedKernel has no processes. It counts listings, which wait until gate is closed.
type gatedKernel struct {
	proc.Kernel
	gate  chan struct{}
	lists atomic.Int64
}

func (k *gatedKernel) List() ([]proc.Entry, bool, error) {
	<-k.gate
	k.lists.Add(1)
	return nil, true, nil
}

func TestOneScanServesAllWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := &gatedKernel{gate: make(chan struct{})}
		s := New(k)
		var wg sync.WaitGroup
		for i := range 50 {
			wg.Go(func() { _, _ = s.Scan(Query{Marker: proc.Marker(fmt.Sprint(i))}) })
			synctest.Wait()
		}
		close(k.gate)
		wg.Wait()
		if lists := k.lists.Load(); lists != 2 {
			t.Errorf("%d listings, want one for the first request and one for the rest", lists)
		}
	})
}
