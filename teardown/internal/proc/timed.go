package proc

import (
	"fmt"
	"sync"
	"time"
)

// HungReads holds the PIDs for which a [TimedRead] has not returned. The zero
// value is empty.
type HungReads struct{ pids sync.Map }

// TimedRead calls read, and waits for it up to limit. Reading a process's memory
// or environment blocks while it is stuck in the kernel, say on a dead NFS mount,
// and one such process must not hold up the work on all others. Its read is left
// waiting, and until that returns no other is begun.
func TimedRead[T any](hung *HungReads, limit time.Duration, pid int, read func(pid int) (T, error)) (none T, _ error) {
	if _, waiting := hung.pids.Load(pid); !waiting {
		var value T
		done := make(chan error, 1)
		go func() {
			var err error
			value, err = read(pid)
			done <- err
		}()
		timer := time.NewTimer(limit)
		defer timer.Stop()
		select {
		case err := <-done:
			return value, err
		case <-timer.C:
			hung.pids.Store(pid, true)
			go func() {
				<-done
				hung.pids.Delete(pid)
			}()
		}
	}
	return none, fmt.Errorf("reading process %d hangs", pid)
}
