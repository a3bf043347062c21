package acpotel

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// An observer begins spans in the Meta hook, which has the caller's context,
// and ends them on events, which have the outcome.
type observer struct {
	tracer  trace.Tracer
	metrics metrics
	grace   time.Duration // how long to wait for an event that is due

	mu   sync.Mutex
	open map[subject]*operation
}

// A subject is a turn or, without one, the agent's handshake.
type subject struct {
	agent *driver.Agent
	turn  *driver.Turn
}

type operation struct {
	subject
	ctx   context.Context // holds the span
	began time.Time
	kind  attribute.KeyValue
	model []attribute.KeyValue // if known
	ended chan struct{}
	tools toolSpans
}

func (o *observer) request(ctx context.Context, r driver.MetaRequest) context.Context {
	op := &operation{subject: subject{r.Agent, r.Turn}, began: time.Now(), ended: make(chan struct{})}
	attrs := identity(r.Agent)
	switch {
	case r.Turn != nil:
		session := r.Turn.Session()
		op.kind = semconv.GenAIOperationNameInvokeAgent
		op.model = known(semconv.GenAIRequestModel(session.State().Model))
		attrs = append(attrs, semconv.GenAIConversationID(string(session.ID())))
	case r.Method == acp.MethodInitialize:
		op.kind = semconv.GenAIOperationNameCreateAgent
	default:
		return ctx
	}
	op.ctx, _ = o.tracer.Start(ctx, spanName(op.kind, r.Agent.Info().Name), trace.WithSpanKind(trace.SpanKindClient),
		trace.WithTimestamp(op.began), trace.WithAttributes(slices.Concat(attrs, op.labels())...))
	op.tools.tracer, op.tools.parent = o.tracer, op.ctx

	o.mu.Lock()
	o.open[op.subject] = op
	o.mu.Unlock()
	go o.watch(op)
	return op.ctx
}

func (op *operation) labels() []attribute.KeyValue {
	return slices.Concat([]attribute.KeyValue{op.kind, provider}, op.model)
}

// watch ends an operation whose last event does not come. A chained hook may
// be stuck, and a turn that is cancelled as it starts can send its last event
// before the Meta hook has run.
func (o *observer) watch(op *operation) {
	over := op.agent.Done()
	if op.turn != nil {
		over = op.turn.Done()
	}
	select {
	case <-op.ended:
		return
	case <-over:
	}
	at := time.Now()
	select {
	case <-op.ended:
		return
	case <-time.After(o.grace):
	}
	if op.turn == nil {
		o.end(op.subject, at, nil, op.agent.Err())
		return
	}
	result, err := op.turn.Wait()
	o.end(op.subject, at, &result, err)
}

func (o *observer) event(e driver.Event) {
	about := subject{e.Agent, e.Turn}
	switch e.Kind {
	case driver.EventHandshake, driver.EventTurnEnd:
		o.end(about, e.Time, e.Result, e.Err)
	case driver.EventToolCall, driver.EventPermission:
		o.mu.Lock()
		op := o.open[about]
		o.mu.Unlock()
		if op != nil && e.Turn != nil {
			op.tools.event(e)
		}
	case driver.EventExit:
		o.end(about, e.Time, nil, e.Err) // a handshake that a panic cut short
	}
	o.metrics.count(e)
}

// end does nothing if the operation has ended already.
func (o *observer) end(about subject, at time.Time, result *driver.Result, err error) {
	o.mu.Lock()
	op := o.open[about]
	delete(o.open, about)
	o.mu.Unlock()
	if op == nil {
		return
	}
	close(op.ended)

	span, name := trace.SpanFromContext(op.ctx), op.agent.Info().Name
	labels := append(op.labels(), known(semconv.GenAIAgentName(name))...)
	if result == nil { // only the handshake tells who the agent is
		span.SetName(spanName(op.kind, name))
		span.SetAttributes(identity(op.agent)...)
	} else {
		op.tools.end(at, result.Cancelled)
		span.SetAttributes(outcome(result)...)
		o.metrics.usage(op.ctx, result.Usage, labels)
	}
	if err != nil {
		labels = append(labels, fail(span, errorType(err)))
	}
	o.metrics.took(op.ctx, at.Sub(op.began), labels)
	span.End(trace.WithTimestamp(at))
}
