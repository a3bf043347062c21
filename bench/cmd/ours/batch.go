package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

// batch measures the acpdrive command. Its CPU time includes its children's.
func batch(job work.Job, _ *work.Tally) (work.Figures, error) {
	var tasks []byte
	for i := range job.N {
		tasks = fmt.Appendf(tasks, `{"id":"task-%d","prompt":%q}`+"\n", i, job.Turn)
	}
	if err := os.WriteFile(filepath.Join(job.Dir, "tasks.jsonl"), tasks, 0o600); err != nil {
		return nil, err
	}
	var output bytes.Buffer
	cmd := exec.Command(job.Agent[0], append([]string{"batch", "--parallel", "4", "--out", "results.jsonl", "tasks.jsonl", "--"}, job.Agent[1:]...)...)
	cmd.Dir, cmd.Stderr, cmd.Env = job.Dir, &output, append(os.Environ(), "ACPDRIVE_STATE_DIR="+stateDir(job))
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	peak, err := watchPeak(cmd)
	if err != nil {
		return nil, fmt.Errorf("acpdrive batch: %w: %s", err, &output)
	}
	results, err := os.ReadFile(filepath.Join(job.Dir, "results.jsonl"))
	if ok := bytes.Count(results, []byte(`"status":"ok"`)); err == nil && ok != job.N {
		err = fmt.Errorf("%d tasks are ok, want %d", ok, job.N)
	}
	return work.Figures{work.CPU: float64(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()), work.Peak: peak}, err
}

// watchPeak waits for cmd. The kernel forgets a process's own peak when it exits.
func watchPeak(cmd *exec.Cmd) (peak float64, _ error) {
	pid, exited := strconv.Itoa(cmd.Process.Pid), make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		peak = max(peak, work.PeakOf(pid))
		select {
		case err := <-exited:
			return peak, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}
