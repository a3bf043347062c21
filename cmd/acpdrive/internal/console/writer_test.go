package console

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A slowReader takes a while over each write.
type slowReader struct {
	delay time.Duration
}

func (r *slowReader) Write(p []byte) (int, error) {
	time.Sleep(r.delay)
	return len(p), nil
}

func TestWriterGivesUpOnlyWhenItMust(t *testing.T) {
	const pieces = 10
	for name, test := range map[string]struct {
		cancelled, killed bool
		delay, want       time.Duration
	}{
		"a stalled reader is waited for": {false, false, time.Hour, pieces * time.Hour},
		"but not once cancelled":         {true, false, time.Hour, stallWait},
		"a slow one still is":            {true, false, stallWait / 2, pieces * stallWait / 2},
		"but not after a kill":           {true, true, 100 * time.Millisecond, lastWait},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &queuedWriter{to: &slowReader{delay: test.delay}, cancelled: closedIf(test.cancelled), killed: closedIf(test.killed)}
				began := time.Now()
				o.write(strings.Repeat("x", pieces*piece))
				if o.wait(0); time.Since(began) != test.want {
					t.Errorf("waited %v, want %v", time.Since(began), test.want)
				}
				time.Sleep(test.delay) // for the write that was left behind
			})
		})
	}
}

func closedIf(yes bool) chan struct{} {
	c := make(chan struct{})
	if yes {
		close(c)
	}
	return c
}
