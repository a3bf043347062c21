package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func sessions(job work.Job, _ *work.Tally) (work.Figures, error) {
	agent, err := start(job, teardown.Options{})
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	want := job.Turn.Tally(1)
	return work.Repeat(0, 1, func() error {
		errs := make([]error, job.N)
		var turns sync.WaitGroup
		for i := range errs {
			turns.Go(func() {
				var got work.Tally
				c, err := join(agent, job, &got)
				if err == nil {
					err = c.Prompt(job.Turn.String())
				}
				if errs[i] = err; err == nil && got != want {
					errs[i] = fmt.Errorf("session %d counted %v, want %v", i, got, want)
				}
			})
		}
		turns.Wait()
		return errors.Join(append(errs, agent.Close())...)
	})
}

// slow times the empty prompts of one session, from before the burst to
// another until that one's consumer has caught up.
func slow(job work.Job, tally *work.Tally) (work.Figures, error) {
	other, err := open(job, new(work.Tally))
	if err != nil {
		return nil, err
	}
	defer other.Close()
	session, err := other.session.Agent().NewSession(ctx, driver.SessionConfig{Dir: job.Dir, OnUpdate: func(n driver.SessionUpdate) {
		consume(n.Update, tally)
		time.Sleep(time.Millisecond)
	}})
	if err != nil {
		return nil, err
	}
	began, caughtUp := time.Now(), make(chan error, 1)
	go func() {
		_, err := session.Run(ctx, driver.Text(job.Turn.String()))
		caughtUp <- err
	}()
	var waits []float64
	for {
		asked := time.Now()
		if err := other.Prompt(work.Turn{Kind: work.Chunks}.String()); err != nil {
			return nil, err
		}
		waits = append(waits, float64(time.Since(asked)))
		select {
		case err := <-caughtUp:
			return work.Figures{work.Wall: float64(time.Since(began)), work.P50: work.Median(waits), work.Worst: slices.Max(waits)}, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}
