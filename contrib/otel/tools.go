package acpotel

import (
	"cmp"
	"context"
	"sync"
	"time"

	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// maxOpenTools bounds the spans kept for an agent that never finishes a call.
const maxOpenTools = 1024

// A toolKey names a call. Subagents number theirs on their own.
type toolKey struct {
	session acp.SessionID
	call    acp.ToolCallID
}

func keyOf(e driver.Event) toolKey { return toolKey{e.SessionID, e.ToolCall.ToolCallID} }

// toolSpans are the spans of one turn's tool calls.
type toolSpans struct {
	tracer trace.Tracer
	parent context.Context

	mu    sync.Mutex
	open  map[toolKey]trace.Span
	ended bool
}

func (t *toolSpans) event(e driver.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.ended:
	case e.Kind == driver.EventPermission:
		t.permission(e)
	default:
		t.update(e)
	}
}

func (t *toolSpans) update(e driver.Event) {
	call, at := e.ToolCall, e.Time
	// The title will not do for a name: it quotes paths and command lines.
	tool := cmp.Or(call.Name, string(call.Kind))
	name := spanName(semconv.GenAIOperationNameExecuteTool, tool)
	span, open := t.open[keyOf(e)]
	if !open {
		if len(t.open) >= maxOpenTools {
			return
		}
		_, span = t.tracer.Start(t.parent, name, trace.WithTimestamp(at),
			trace.WithAttributes(semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolCallID(string(call.ToolCallID))))
		if t.open == nil {
			t.open = map[toolKey]trace.Span{}
		}
		t.open[keyOf(e)] = span
	}
	span.SetName(name) // an update may be the first to name the tool
	span.SetAttributes(semconv.GenAIToolName(tool), toolKindKey.String(string(call.Kind)))
	if call.Status == acp.ToolFailed {
		fail(span, "tool_failed")
	} else if call.Status != acp.ToolCompleted {
		return
	}
	span.End(trace.WithTimestamp(at))
	delete(t.open, keyOf(e))
}

func (t *toolSpans) permission(e driver.Event) {
	span, open := t.open[keyOf(e)]
	if !open {
		span = trace.SpanFromContext(t.parent)
	}
	answer := "cancelled"
	if e.Option != nil {
		answer = string(e.Option.Kind)
	}
	span.AddEvent("acpdrive.permission", trace.WithTimestamp(e.Time), trace.WithAttributes(
		semconv.GenAIToolCallID(string(e.ToolCall.ToolCallID)), answerKey.String(answer), waitKey.Float64(e.Duration.Seconds())))
}

// end ends the calls that the turn left open.
func (t *toolSpans) end(at time.Time, cancelled bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	why := "unfinished"
	if cancelled {
		why = "cancelled"
	}
	for _, span := range t.open {
		fail(span, why)
		span.End(trace.WithTimestamp(at))
	}
	t.open, t.ended = nil, true
}
