package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// startFleet starts the job's agents and gives each a turn. After an error it
// leaves none.
func startFleet(job work.Job, tally *work.Tally, start func(i int) (*driver.Agent, error)) ([]*driver.Agent, error) {
	var fleet []*driver.Agent
	for i := range job.N {
		agent, err := start(i)
		var c *client
		if err == nil {
			fleet = append(fleet, agent)
			c, err = join(agent, job, tally)
		}
		if err == nil {
			err = c.Prompt(job.Turn.String())
		}
		if err != nil {
			_, left := driver.ShutdownAll(ctx, fleet...)
			return nil, errors.Join(err, left)
		}
	}
	return fleet, nil
}

func agents(job work.Job, tally *work.Tally) (work.Figures, error) {
	return work.Repeat(0, 1, func() error {
		fleet, err := startFleet(job, tally, func(int) (*driver.Agent, error) { return start(job, teardown.Options{}) })
		if err == nil {
			_, err = driver.ShutdownAll(ctx, fleet...)
		}
		return err
	})
}

func stop(job work.Job, tally *work.Tally) (work.Figures, error) {
	stubborn := func(i int) bool { return i%10 == 0 }
	fleet, err := startFleet(job, tally, func(i int) (*driver.Agent, error) {
		return start(job, teardown.Options{ExitGrace: -1, TermGrace: work.Grace}, "-linger", fmt.Sprint("-stubborn=", stubborn(i)))
	})
	if err != nil {
		return nil, err
	}
	return work.Repeat(0, 1, func() error {
		reports, err := driver.ShutdownAll(ctx, fleet...)
		for i, report := range reports {
			if stubborn(i) && report.EndedBy != teardown.StepKill {
				return fmt.Errorf("agent %d ignores TERM, and yet was ended by %q", i, report.EndedBy)
			}
		}
		return err
	})
}

// receipts times the reaping of what a dead host left.
func receipts(job work.Job, _ *work.Tally) (work.Figures, error) {
	job.Kind, job.Profile = work.Abandon, ""
	argument, _ := json.Marshal(job) // it was just decoded
	host := exec.Command(os.Args[0], string(argument))
	host.Stderr = os.Stderr
	hostErr := host.Run()
	return work.Repeat(0, 1, func() error {
		findings, err := teardown.Reap(ctx, stateDir(job), nil)
		reaped := 0
		for _, f := range findings {
			if f.Verdict == teardown.VerdictOrphan && f.Removed {
				reaped++
			}
		}
		if reaped != job.N {
			return errors.Join(fmt.Errorf("reaped %d orphans, want %d", reaped, job.N), hostErr, err)
		}
		return err
	})
}

func abandon(job work.Job, _ *work.Tally) (work.Figures, error) {
	for range job.N {
		if _, err := teardown.Start(teardown.Command{Path: "sleep", Args: []string{"120"}}, &teardown.Options{StateDir: stateDir(job)}); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
