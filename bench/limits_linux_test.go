package main

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// Each limit in turn makes another step of the start the one that fails.
func TestAFleetAtTheDescriptorLimitSaysSoAndCarriesOn(t *testing.T) {
	b := &bench{ctx: t.Context(), dir: t.TempDir()}
	cmd := driver.Command{Path: b.build(fastAgent)}
	modes := map[string]teardown.Options{
		"plain":    {},
		"receipts": {StateDir: t.TempDir()},
		"keeper":   {KeeperPath: b.build(keeper), StateDir: t.TempDir()},
	}
	var usual syscall.Rlimit
	if err := errors.Join(b.err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual)); err != nil {
		t.Fatal(err)
	}
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) }()
			before := work.Held()[work.Descriptors]
			for spare := uint64(30); spare < 36; spare++ {
				if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(before) + spare, Max: usual.Max}); err != nil {
					t.Fatal(err)
				}
				fillFleet(t, cmd, &driver.Options{Teardown: mode})
			}
			if after := work.Held()[work.Descriptors]; after > before {
				t.Errorf("%v descriptors are open, and %v were before", after, before)
			}
		})
	}
}

func fillFleet(t *testing.T, cmd driver.Command, opts *driver.Options) {
	var fleet []*driver.Agent
	agent, err := driver.Start(t.Context(), cmd, opts)
	for ; err == nil; agent, err = driver.Start(t.Context(), cmd, opts) {
		fleet = append(fleet, agent)
	}
	if len(fleet) == 0 || !errors.Is(err, syscall.EMFILE) || !strings.Contains(err.Error(), "ulimit -n") {
		t.Errorf("after %d agents the error is %q, want EMFILE and the name of the limit", len(fleet), err)
	}
	for _, agent := range fleet {
		session, err := agent.NewSession(t.Context(), driver.SessionConfig{})
		if err == nil {
			_, err = session.Run(t.Context(), driver.Text(work.Turn{Kind: work.Chunks, N: 1}.String()))
		}
		if err != nil {
			t.Errorf("an agent that had started: %v", err)
		}
	}
	if _, err := driver.ShutdownAll(t.Context(), fleet...); err != nil {
		t.Errorf("stop the fleet: %v", err)
	}
}
