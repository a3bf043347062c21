package teardown

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

func init() {
	helpers["hog"] = func() {
		var held [][]byte
		for range 30 {
			held = append(held, bytes.Repeat([]byte{1}, 8<<20))
		}
		_, _ = io.Copy(io.Discard, os.Stderr)
		runtime.KeepAlive(held)
	}
	helpers["hog's parent"] = func() {
		c := role("hog")
		cmd := exec.Command(c.Path)
		cmd.Env, cmd.Stderr = c.Env, os.Stderr
		_ = cmd.Run()
		helpers["linger"]()
	}
}

func TestJobLosesItsLargestProcessAndKeepsItsLeader(t *testing.T) {
	cmd := role("hog's parent")
	cmd.Limits.MemoryBytes = 230 << 20 // the job's own limit is then out of the hog's reach
	kills := make(chan LimitKill, 1)
	_, p := startRig(t, cmd, &Options{ExitGrace: -1, OnLimit: func(k LimitKill) { kills <- k }})
	select {
	case kill := <-kills:
		if kill.Tree || kill.PID == p.PID() || isClosed(p.Exited()) {
			t.Errorf("the leader did not survive: %v", kill)
		}
	case <-time.After(time.Minute):
		t.Fatal("nothing was killed")
	}
	if members, err := p.Members(); err != nil || len(members) == 0 || members[0].PID != p.PID() || members[0].MemoryBytes == 0 {
		t.Errorf("Members = %+v, %v", members, err)
	}
	if report, err := p.Stop(t.Context()); err != nil || report.Resources.PeakMemoryBytes < cmd.Limits.MemoryBytes {
		t.Errorf("Stop = %+v, %v", report, err)
	}
}

func TestJobWithTooManyProcessesIsEnded(t *testing.T) {
	cmd := role("hog's parent")
	cmd.Limits.Processes = 1
	_, p := startRig(t, cmd, nil)
	select {
	case <-p.Done():
	case <-time.After(time.Minute):
		t.Fatal("the tree was not ended")
	}
	if e, ok := errors.AsType[*LimitError](p.LimitErr()); !ok || e.Kill.Limit != LimitProcesses {
		t.Errorf("LimitErr = %v", p.LimitErr())
	}
}
