package acpotel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/acpdrive/acpdrive/driver"
)

const scope = "github.com/acpdrive/acpdrive/contrib/otel"

// A Config says where telemetry goes. Nil and the zero value mean the global
// providers.
type Config struct {
	// TracerProvider takes the spans. Nil means the global one.
	TracerProvider trace.TracerProvider
	// MeterProvider takes the metrics. Nil means the global one.
	MeterProvider metric.MeterProvider
}

// Instrument changes opts, which must not be nil, so that each handshake, turn
// and tool call of the agents that use it is a span, and is measured. A turn's
// span is a child of the prompt's context. The agent is sent the W3C trace
// context and baggage in the _meta of each request that [driver.Options.Meta]
// covers. Prompts, replies, tools' titles and arguments, and the messages of
// errors are never recorded.
//
// Call it once, after setting OnEvent and Meta: both are still called, and
// Meta gets a context that holds the new span. The options may then serve any
// number of agents at once.
//
// Spans end a moment after what they describe, with the right time. Close the
// agents before shutting down the providers.
func Instrument(opts *driver.Options, cfg *Config) { instrument(opts, cfg) }

func instrument(opts *driver.Options, cfg *Config) *observer {
	cfg = cmp.Or(cfg, &Config{})
	tracers, meters := cfg.TracerProvider, cfg.MeterProvider
	if tracers == nil {
		tracers = otel.GetTracerProvider()
	}
	if meters == nil {
		meters = otel.GetMeterProvider()
	}
	o := &observer{
		tracer:  tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		metrics: newMetrics(meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))),
		grace:   cmp.Or(opts.CancelGrace, 5*time.Second),
		open:    map[subject]*operation{},
	}
	meta, onEvent := opts.Meta, opts.OnEvent
	opts.Meta = func(ctx context.Context, r driver.MetaRequest) json.RawMessage {
		ctx = o.request(ctx, r)
		if meta == nil {
			return withTraceContext(ctx, nil)
		}
		return withTraceContext(ctx, meta(ctx, r))
	}
	opts.OnEvent = func(e driver.Event) {
		o.event(e)
		if onEvent != nil {
			onEvent(e)
		}
	}
	return o
}

// w3c is used in place of the global propagator: ACP reserves exactly its keys.
var w3c = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

func withTraceContext(ctx context.Context, meta json.RawMessage) json.RawMessage {
	carrier := propagation.MapCarrier{}
	if w3c.Inject(ctx, carrier); len(carrier) == 0 {
		return meta
	}
	var members map[string]json.RawMessage
	if len(meta) > 0 {
		if err := json.Unmarshal(meta, &members); err != nil {
			otel.Handle(fmt.Errorf("acpotel: dropped a _meta that is not a JSON object: %w", err))
		}
	}
	if members == nil {
		members = map[string]json.RawMessage{}
	}
	if carrier["traceparent"] != "" {
		delete(members, "tracestate") // it belongs to the parent that is replaced
	}
	for key, value := range carrier {
		members[key], _ = json.Marshal(value)
	}
	merged, _ := json.Marshal(members) // every value is JSON already
	return merged
}
