package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

// A bench is one run. After an error it measures nothing until the next row.
type bench struct {
	config
	ctx    context.Context
	dir    string
	row    string
	err    error
	report report
}

// A trial is one client's job.
type trial struct {
	client client
	job    work.Job
}

// size shrinks a job for a quick run.
func (b *bench) size(n int) int {
	if b.quick {
		return max(1, n/100)
	}
	return n
}

// measure runs the trials in turn, round after round, and returns each one's
// medians. Those of a client that was left out, or failed, are nil.
func (b *bench) measure(rounds int, trials ...trial) []work.Figures {
	values := make([]map[work.Metric][]float64, len(trials))
	for i := range trials {
		values[i] = map[work.Metric][]float64{}
	}
	for round := range rounds {
		for step := range trials {
			i := (round + step) % len(trials) // a different one goes first each round
			for metric, value := range b.sample(trials[i], i) {
				values[i][metric] = append(values[i][metric], value)
			}
		}
	}
	medians := make([]work.Figures, len(trials))
	for i := range trials {
		if len(values[i]) > 0 && b.err == nil {
			medians[i] = work.Figures{}
			for metric, list := range values[i] {
				medians[i][metric] = work.Median(list)
			}
		}
	}
	return medians
}

func (b *bench) sample(t trial, index int) work.Figures {
	if !chosen(b.clients, t.client.name) {
		return nil
	}
	if t.job.Agent == nil {
		t.job.Agent = []string{b.build(fastAgent)}
	}
	if b.profiles != "" {
		t.job.Profile = filepath.Join(b.profiles, fmt.Sprintf("%s-%d-%s.prof", b.row, index, t.client.name))
	}
	command := b.command(t.client)
	if b.err != nil {
		return nil
	}
	sample, err := b.do(command, t.job)
	if err == nil {
		err = t.verify(sample.Tally)
	}
	if err != nil {
		b.err = fmt.Errorf("%s: %w", t.client.label, err)
	}
	return sample.Figures
}

// do runs a job in a process and a directory of its own.
func (b *bench) do(command []string, job work.Job) (sample work.Sample, err error) {
	if job.Dir, err = os.MkdirTemp(b.dir, "job"); err != nil {
		return sample, err
	}
	defer os.RemoveAll(job.Dir)
	if err := os.WriteFile(filepath.Join(job.Dir, work.FileName), []byte(work.FileText), 0o600); err != nil {
		return sample, err
	}
	argument, err := json.Marshal(job)
	if err != nil {
		return sample, err
	}
	ctx, cancel := context.WithTimeout(b.ctx, 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], append(command[1:], string(argument))...)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	if err == nil {
		err = json.Unmarshal(output, &sample)
	}
	if err != nil || job.Turn.Kind != work.Read && job.Turn.Kind != work.Permission {
		return sample, err
	}
	latency, err := os.ReadFile(filepath.Join(job.Dir, work.LatencyName))
	if err == nil {
		sample.Figures[work.Latency], err = strconv.ParseFloat(string(latency), 64)
	}
	return sample, err
}

// verify checks that the consumer got all that the agent sent.
func (t trial) verify(got work.Tally) error {
	turns := t.job.Warm + t.job.N
	var want work.Tally
	switch t.job.Kind {
	case work.Sessions, work.Receipts, work.Batch, work.Runaway: // these check for themselves
	case work.Start: // the stub echoes the prompt
		for range turns {
			want.Add(t.job.Turn.String())
		}
	default:
		want = t.job.Turn.Tally(turns)
	}
	if t.client == pipe {
		want.Sum = 0
	}
	if got != want {
		return fmt.Errorf("updates were lost, changed or out of order: counted %+v, want %+v", got, want)
	}
	return nil
}

// crowd starts n processes that do nothing, and returns what ends them. They
// also end with this process.
func (b *bench) crowd(n int) (disperse func()) {
	cmd := exec.Command("sh", "-c", `exec 3<&0; for i in $(seq "$0"); do cat <&3 & done; echo; wait`, strconv.Itoa(n))
	lifeline, errIn := cmd.StdinPipe()
	ready, errOut := cmd.StdoutPipe()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	if b.err = errors.Join(errIn, errOut, cmd.Start()); b.err != nil {
		return func() {}
	}
	disperse = func() { _, _ = lifeline.Close(), cmd.Wait() }
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		disperse()
		b.err = fmt.Errorf("start %d processes: %s", n, &complaint)
	}
	return disperse
}
