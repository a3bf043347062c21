package proc

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestHungProcessIsReadOnceUntilItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung HungReads
		var reads atomic.Int32
		release := make(chan struct{})
		read := func(pid int) (int, error) {
			reads.Add(1)
			<-release
			return pid, nil
		}
		for range 2 {
			if _, err := TimedRead(&hung, time.Second, 7, read); err == nil || reads.Load() != 1 {
				t.Errorf("after %d reads the error is %v", reads.Load(), err)
			}
		}
		close(release)
		synctest.Wait()
		if got, err := TimedRead(&hung, time.Second, 7, read); got != 7 || err != nil {
			t.Errorf("TimedRead = %d, %v", got, err)
		}
	})
}
