package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// watch measures the host while its agents do nothing.
func watch(job work.Job, tally *work.Tally) (work.Figures, error) {
	fleet, err := startFleet(job, tally, func(int) (*driver.Agent, error) { return start(job, teardown.Options{}) })
	if err != nil {
		return nil, err
	}
	work.Held()          // collects the garbage of the starts
	time.Sleep(job.Span) // the sampler slows down step by step
	figures, _ := work.Repeat(0, 1, func() error {
		time.Sleep(job.Span)
		return nil
	})
	_, err = driver.ShutdownAll(ctx, fleet...)
	return figures, err
}

// runaway returns the furthest that any of the job's tools got past the limit.
// Each starts in a tree that has been idle.
func runaway(job work.Job, _ *work.Tally) (work.Figures, error) {
	worst := -job.MaxMemory
	for range job.N {
		out, toolsEnd, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		tree, err := teardown.Start(teardown.Command{
			Path: "sh", Args: []string{"-c", `sleep 1; "$0" -grow; exit 0`, job.Agent[0]}, Stdout: toolsEnd,
			Limits: teardown.Limits{MemoryBytes: job.MaxMemory},
		}, nil)
		if toolsEnd.Close(); err != nil {
			return nil, err
		}
		sizes, readErr := io.ReadAll(out)
		out.Close()
		report, err := tree.Stop(ctx)
		if len(report.LimitKills) != 1 || report.LimitKills[0].Tree || err != nil {
			return nil, errors.Join(fmt.Errorf("want one tool killed, got %v", report.LimitKills), readErr, err)
		}
		lines := bytes.Fields(sizes)
		reached, _ := strconv.ParseInt(string(lines[len(lines)-1]), 10, 64)
		worst = max(worst, max(reached, report.LimitKills[0].Used)-job.MaxMemory)
	}
	return work.Figures{work.Overshoot: float64(worst)}, nil
}
