package acpotel

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// What the conventions have no name for.
const (
	cancelledKey = attribute.Key("acpdrive.turn.cancelled")
	toolKindKey  = attribute.Key("acpdrive.tool.kind")
	answerKey    = attribute.Key("acpdrive.permission.answer")
	waitKey      = attribute.Key("acpdrive.permission.wait")
	signalKey    = attribute.Key("acpdrive.signal")
	limitKey     = attribute.Key("acpdrive.limit")
)

// The conventions require a provider, and ACP does not say whose model runs.
var provider = semconv.GenAIProviderNameKey.String("acp")

func spanName(kind attribute.KeyValue, of string) string {
	if of == "" {
		return kind.Value.AsString()
	}
	return kind.Value.AsString() + " " + of
}

// known leaves out the strings that are empty.
func known(attrs ...attribute.KeyValue) []attribute.KeyValue {
	return slices.DeleteFunc(attrs, func(a attribute.KeyValue) bool { return a.Value.AsString() == "" })
}

func identity(agent *driver.Agent) []attribute.KeyValue {
	info := agent.Info()
	return known(semconv.GenAIAgentName(info.Name), semconv.GenAIAgentVersion(info.Version))
}

func outcome(r *driver.Result) []attribute.KeyValue {
	attrs := []attribute.KeyValue{cancelledKey.Bool(r.Cancelled)}
	if r.StopReason != "" {
		attrs = append(attrs, semconv.GenAIResponseFinishReasons(string(r.StopReason)))
	}
	if r.Usage == nil {
		return attrs
	}
	input, output := tokens(r.Usage)
	attrs = append(attrs, semconv.GenAIUsageInputTokensKey.Int64(input), semconv.GenAIUsageOutputTokensKey.Int64(output))
	for _, part := range []attribute.KeyValue{
		semconv.GenAIUsageCacheReadInputTokensKey.Int64(r.Usage.CachedReadTokens),
		semconv.GenAIUsageCacheCreationInputTokensKey.Int64(r.Usage.CachedWriteTokens),
		semconv.GenAIUsageReasoningOutputTokensKey.Int64(r.Usage.ThoughtTokens),
	} {
		if part.Value.AsInt64() > 0 {
			attrs = append(attrs, part)
		}
	}
	return attrs
}

// tokens counts as the conventions do: cached tokens are input, and thoughts
// are output. An agent may count either apart, which shows in its total.
func tokens(u *acp.Usage) (input, output int64) {
	input, output = u.InputTokens, u.OutputTokens
	cached := u.CachedReadTokens + u.CachedWriteTokens
	switch u.TotalTokens - input - output {
	case cached + u.ThoughtTokens:
		input, output = input+cached, output+u.ThoughtTokens
	case cached:
		input += cached
	case u.ThoughtTokens:
		output += u.ThoughtTokens
	}
	return max(input, 0), max(output, 0)
}

// fail marks the span with the kind of an error. Its message stays out: that
// has the agent's own words, which may quote the prompt.
func fail(span trace.Span, kind string) attribute.KeyValue {
	attr := semconv.ErrorTypeKey.String(kind)
	span.SetAttributes(attr)
	span.SetStatus(codes.Error, kind)
	return attr
}

// errorTypes has the reasons for cancelling before what may follow from one.
var errorTypes = []struct {
	err  error
	name string
}{
	{context.DeadlineExceeded, "timeout"},
	{context.Canceled, "cancelled"},
	{driver.ErrClosed, "closed"},
	{acp.ErrAuthRequired, "auth_required"},
	{driver.ErrUnresponsive, "unresponsive"},
	{driver.ErrDisconnected, "disconnected"},
	{driver.ErrUnsupported, "unsupported"},
	{driver.ErrProtocol, "protocol"},
	{driver.ErrOverflow, "overflow"},
	{driver.ErrMessageTooLarge, "overflow"},
	{driver.ErrMessageTooDeep, "overflow"},
}

func errorType(err error) string {
	if _, ok := errors.AsType[*teardown.LimitError](err); ok {
		return "limit"
	}
	for _, t := range errorTypes {
		if errors.Is(err, t.err) {
			return t.name
		}
	}
	if _, ok := errors.AsType[*driver.ExitError](err); ok {
		return "exited"
	}
	if answer, ok := errors.AsType[*acp.Error](err); ok {
		return strconv.FormatInt(int64(answer.Code), 10)
	}
	return semconv.ErrorTypeOther.Value.AsString()
}
