package acpotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

type metrics struct {
	duration                      genaiconv.ClientOperationDuration
	tokens                        genaiconv.ClientTokenUsage
	spawns, exits, signals, swept metric.Int64Counter
	kills                         metric.Int64Counter
	cpu                           metric.Float64Histogram
	memory                        metric.Int64Histogram
}

func newMetrics(meter metric.Meter) (m metrics) {
	report := func(err error) {
		if err != nil {
			otel.Handle(err)
		}
	}
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		report(err)
		return c
	}
	var err error
	// The conventions' buckets stop at 82 s. A coding agent's turn can take an
	// hour, so the series goes on.
	m.duration, err = genaiconv.NewClientOperationDuration(meter, buckets(0.01, 2, 20))
	report(err)
	m.tokens, err = genaiconv.NewClientTokenUsage(meter, buckets(1, 4, 14))
	report(err)
	m.spawns = counter("acpdrive.agent.spawns", "{process}", "Agents' processes that were started.")
	m.exits = counter("acpdrive.agent.exits", "{agent}", "Agents that are gone.")
	m.signals = counter("acpdrive.teardown.signals", "{signal}", "Signals that teardown sent.")
	m.swept = counter("acpdrive.teardown.swept", "{process}", "Processes that outlived their agent and were ended.")
	m.kills = counter("acpdrive.limit.kills", "{kill}", "Processes and trees that were killed for a limit.")
	m.cpu, err = meter.Float64Histogram("acpdrive.agent.cpu.time", metric.WithUnit("s"),
		metric.WithDescription("CPU time of an agent's whole tree."), buckets(0.01, 2, 22))
	report(err)
	m.memory, err = meter.Int64Histogram("acpdrive.agent.memory.peak", metric.WithUnit("By"),
		metric.WithDescription("Peak memory of an agent's whole tree."), buckets(1<<20, 2, 18))
	report(err)
	return m
}

func buckets(first, factor float64, n int) metric.HistogramOption {
	bounds := []float64{first}
	for len(bounds) < n {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return metric.WithExplicitBucketBoundaries(bounds...)
}

func (m *metrics) took(ctx context.Context, d time.Duration, labels []attribute.KeyValue) {
	m.duration.Inst().Record(ctx, max(d, 0).Seconds(), metric.WithAttributes(labels...))
}

func (m *metrics) usage(ctx context.Context, u *acp.Usage, labels []attribute.KeyValue) {
	if u == nil {
		return
	}
	input, output := tokens(u)
	common := metric.WithAttributes(labels...)
	m.tokens.Inst().Record(ctx, input, common, metric.WithAttributes(semconv.GenAITokenTypeInput))
	m.tokens.Inst().Record(ctx, output, common, metric.WithAttributes(semconv.GenAITokenTypeOutput))
}

// count records the events that belong to no span.
func (m *metrics) count(e driver.Event) {
	add := func(counter metric.Int64Counter, n int, labels ...attribute.KeyValue) {
		counter.Add(context.Background(), int64(n), metric.WithAttributes(labels...))
	}
	name := semconv.GenAIAgentName(e.Agent.Info().Name)
	switch e.Kind {
	case driver.EventSpawn:
		add(m.spawns, 1) // its name is not known yet
	case driver.EventSignal:
		add(m.signals, 1, known(name, signalKey.String(e.Signal.Name))...)
	case driver.EventSweep:
		add(m.swept, len(e.Report.Swept), known(name)...)
		used, labels := e.Report.Resources, metric.WithAttributes(known(name)...)
		m.cpu.Record(context.Background(), used.CPUSeconds, labels)
		m.memory.Record(context.Background(), used.PeakMemoryBytes, labels)
	case driver.EventLimit:
		add(m.kills, 1, known(name, limitKey.String(string(e.LimitKill.Limit)))...)
	case driver.EventExit:
		labels := known(name)
		if !errors.Is(e.Err, driver.ErrClosed) {
			labels = append(labels, semconv.ErrorTypeKey.String(errorType(e.Err)))
		}
		add(m.exits, 1, labels...)
	}
}
