package main

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// watchers times turns that are over when every watcher has had their last entry.
// A gap shows as a wrong tally.
func watchers(job work.Job, tally *work.Tally) (work.Figures, error) {
	// A real agent has a key, for which each entry is searched.
	if err := os.Setenv("BENCH_API_KEY", "KEY-made-up-0123456789abcdef"); err != nil {
		return nil, err
	}
	agent, err := start(job, teardown.Options{})
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: job.Dir, WatchBytes: 8 << 20})
	if err != nil {
		return nil, err
	}
	var running, behind sync.WaitGroup
	tallies := make([]work.Tally, job.Watchers)
	for i := range tallies {
		running.Go(func() {
			var got work.Tally // not in the slice, whose cache lines the watchers would share
			for entry := range session.Watch(ctx, driver.Cursor{}) {
				if consume(entry.Update, &got); entry.Kind == driver.EntryTurnEnd {
					behind.Done()
				}
			}
			tallies[i] = got
		})
	}
	figures, err := work.Repeat(job.Warm, job.N, func() error {
		behind.Add(job.Watchers)
		_, err := session.Run(ctx, driver.Text(job.Turn.String()))
		if err == nil {
			behind.Wait()
		}
		return err
	})
	err = errors.Join(err, agent.Close())
	running.Wait()
	for i, got := range tallies {
		if *tally = tallies[0]; got != *tally {
			err = errors.Join(err, fmt.Errorf("watcher %d counted %v, and the first %v", i, got, *tally))
		}
	}
	return figures, err
}
