package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// A panickingHandler panics at every record.
type panickingHandler struct{ calls *atomic.Int64 }

func (panickingHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h panickingHandler) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h panickingHandler) WithGroup(string) slog.Handler          { return h }

func (h panickingHandler) Handle(context.Context, slog.Record) error {
	h.calls.Add(1)
	panic("the test's log handler")
}

func TestPanicsInTheLogHandlerAndOnSignalCostNoTurnAndNoEvent(t *testing.T) {
	var logged, signals, events atomic.Int64
	log := slog.New(panickingHandler{&logged})
	pool, err := driver.NewPool(stubtest.New(t, stubagent.Scenario{IgnoreEOF: true, Turn: stubagent.Steps{
		stubagent.Raw("noise, which the reader logs\n"),
		stubagent.Call{Method: "_panic", Params: `{}`},
		stubagent.Say("done"),
	}}).Command(), driver.PoolConfig{Options: driver.Options{
		Logger:    log,
		OnRequest: func(context.Context, driver.VendorMessage) (json.RawMessage, error) { panic("logged") },
		Teardown:  teardown.Options{ExitGrace: -1, OnSignal: func(teardown.Signal) { signals.Add(1); panic("OnSignal") }},
		OnEvent: func(e driver.Event) {
			if e.Kind == driver.EventSignal {
				events.Add(1)
			}
		},
	}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := pool.Run(t.Context(), driver.SessionConfig{}, driver.Text("go"))
	if err := errors.Join(err, pool.Close()); err != nil || result.Text != "done" {
		t.Errorf("the turn gave %q, %v", result.Text, err)
	}
	if logged.Load() == 0 || signals.Load() == 0 || events.Load() != signals.Load() {
		t.Errorf("%d records, %d signals and %d events for them", logged.Load(), signals.Load(), events.Load())
	}

	// The pool logs a start that fails.
	if pool, err = driver.NewPool(driver.Command{Path: "no-such-agent"}, driver.PoolConfig{Options: driver.Options{Logger: log}}); err != nil {
		t.Fatal(err)
	}
	if _, err := pool.Acquire(t.Context()); err == nil || pool.Close() != nil {
		t.Errorf("Acquire gave %v", err)
	}
}

func TestAConnectedProcessReportsHowItEnded(t *testing.T) {
	cmd := stubtest.New(t, stubagent.Scenario{IgnoreEOF: true}).Command()
	proc, err := stdio.Start(teardown.Command{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env.Environ()}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	agent, err := driver.Connect(t.Context(), proc, nil)
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	report, err := agent.Shutdown(ended)
	if err != nil || report.Exit.Success() || report.Exit != proc.Tree().ExitStatus() || report.PID != proc.Tree().PID() || agent.PID() != report.PID {
		t.Errorf("Shutdown gave %+v, %v", report, err)
	}
}
