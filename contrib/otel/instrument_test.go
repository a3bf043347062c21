package acpotel

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// private stands for what users and agents say. No span may hold it.
const private = "private words"

const turnSpan = "invoke_agent stubagent"

// A rig is the real SDK, and fails its test if anything is left open or any
// text was recorded.
type rig struct {
	*tracetest.SpanRecorder
	t      *testing.T
	opts   *driver.Options
	tracer trace.Tracer
	reader *sdkmetric.ManualReader
	ended  chan sdktrace.ReadOnlySpan
}

func (r *rig) OnEnd(s sdktrace.ReadOnlySpan) {
	r.SpanRecorder.OnEnd(s)
	r.ended <- s
}

func newRig(t *testing.T, opts driver.Options) *rig {
	r := &rig{SpanRecorder: tracetest.NewSpanRecorder(), t: t, opts: &opts, reader: sdkmetric.NewManualReader(),
		ended: make(chan sdktrace.ReadOnlySpan, 4*maxOpenTools)}
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r))
	r.tracer = tracers.Tracer("test")
	o := instrument(r.opts, &Config{TracerProvider: tracers, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))})
	t.Cleanup(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if left := len(r.Started()) - len(r.Ended()); left != 0 || len(o.open) != 0 {
			t.Errorf("%d spans and %d entries are left open", left, len(o.open))
		}
		if all, err := json.Marshal(tracetest.SpanStubsFromReadOnlySpans(r.Ended())); err != nil || strings.Contains(string(all), private) {
			t.Errorf("the spans hold private text: %s (%v)", all, err)
		}
	})
	return r
}

// await returns the next span of that name to end.
func (r *rig) await(name string) sdktrace.ReadOnlySpan {
	r.t.Helper()
	for {
		select {
		case s := <-r.ended:
			if s.Name() == name {
				return s
			}
		case <-time.After(time.Minute):
			r.t.Fatalf("no span %q ended", name)
		}
	}
}

// points returns counters' values, and histograms' sums or, for time, counts.
func (r *rig) points(name string) map[string]int64 {
	var data metricdata.ResourceMetrics
	if err := r.reader.Collect(r.t.Context(), &data); err != nil {
		r.t.Fatal(err)
	}
	found, encoder := map[string]int64{}, attribute.DefaultEncoder()
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				found[p.Attributes.Encoded(encoder)] = p.Value
			}
		case metricdata.Histogram[int64]:
			for _, p := range data.DataPoints {
				found[p.Attributes.Encoded(encoder)] = p.Sum
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				found[p.Attributes.Encoded(encoder)] = int64(p.Count)
			}
		}
	}
	return found
}

func (r *rig) session(stub *stubtest.Stub, cfg driver.SessionConfig) *driver.Session {
	r.t.Helper()
	session, err := stub.Start(r.opts).NewSession(r.t.Context(), cfg)
	if err != nil {
		r.t.Fatal(err)
	}
	return session
}

func texts(attrs []attribute.KeyValue) map[string]string {
	m := map[string]string{}
	for _, a := range attrs {
		m[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return m
}

func metaOf(t *testing.T, m stubtest.Message) map[string]string {
	t.Helper()
	var params struct {
		Meta map[string]string `json:"_meta"`
	}
	if err := json.Unmarshal(m.Params, &params); err != nil {
		t.Fatal(err)
	}
	return params.Meta
}

func traceparent(s trace.SpanContext) string {
	return fmt.Sprintf("00-%s-%s-01", s.TraceID(), s.SpanID())
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTurnFollowsTheConventions(t *testing.T) {
	r := newRig(t, driver.Options{})
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Say(private),
		stubagent.Tool{ID: "a", Title: private, Kind: acp.ToolRead, Input: `"` + private + `"`, Output: private, Steps: stubagent.Steps{stubagent.Ask{}}},
		stubagent.Update(`{"sessionUpdate":"tool_call","toolCallId":"b","title":"` + private + `"}`),
		stubagent.Update(`{"sessionUpdate":"tool_call_update","toolCallId":"b","name":"Bash","kind":"execute","status":"failed"}`),
		stubagent.Reply(`{"stopReason":"end_turn","usage":{"inputTokens":10,"outputTokens":5,"cachedReadTokens":100,"totalTokens":115}}`),
	}})
	session := r.session(stub, driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolRead)})
	model := session.State().Model
	ctx, parent := r.tracer.Start(t.Context(), "task")
	if _, err := session.Run(ctx, driver.Text(private)); err != nil {
		t.Fatal(err)
	}
	parent.End()
	equal(t, "Close", nil, session.Agent().Close())

	create, read, bash, turn := r.await("create_agent stubagent"), r.await("execute_tool read"), r.await("execute_tool Bash"), r.await(turnSpan)
	equal(t, "turn", map[string]string{
		"gen_ai.operation.name": "invoke_agent", "gen_ai.provider.name": "acp",
		"gen_ai.agent.name": "stubagent", "gen_ai.agent.version": "1",
		"gen_ai.conversation.id": string(session.ID()), "gen_ai.request.model": model,
		"gen_ai.response.finish_reasons": "[end_turn]", "acpdrive.turn.cancelled": "false",
		"gen_ai.usage.input_tokens": "110", "gen_ai.usage.output_tokens": "5", "gen_ai.usage.cache_read.input_tokens": "100",
	}, texts(turn.Attributes()))
	equal(t, "failed tool", map[string]string{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "Bash", "gen_ai.tool.call.id": "b",
		"acpdrive.tool.kind": "execute", "error.type": "tool_failed",
	}, texts(bash.Attributes()))
	equal(t, "kinds", []trace.SpanKind{trace.SpanKindClient, trace.SpanKindInternal}, []trace.SpanKind{turn.SpanKind(), read.SpanKind()})
	equal(t, "statuses", []codes.Code{codes.Unset, codes.Unset, codes.Error}, []codes.Code{turn.Status().Code, read.Status().Code, bash.Status().Code})
	equal(t, "turn's parent", parent.SpanContext(), turn.Parent())
	equal(t, "tool's parent", turn.SpanContext(), read.Parent())
	equal(t, "permission", "allow_once", texts(read.Events()[0].Attributes)["acpdrive.permission.answer"])
	equal(t, "initialize", traceparent(create.SpanContext()), metaOf(t, stub.Await("initialize"))["traceparent"])
	equal(t, "prompt", traceparent(turn.SpanContext()), metaOf(t, stub.Await("session/prompt"))["traceparent"])

	labels := "gen_ai.agent.name=stubagent,gen_ai.operation.name=invoke_agent,gen_ai.provider.name=acp,gen_ai.request.model=" + model
	equal(t, "tokens", map[string]int64{labels + ",gen_ai.token.type=input": 110, labels + ",gen_ai.token.type=output": 5}, r.points("gen_ai.client.token.usage"))
	equal(t, "durations", map[string]int64{labels: 1, "gen_ai.agent.name=stubagent,gen_ai.operation.name=create_agent,gen_ai.provider.name=acp": 1},
		r.points("gen_ai.client.operation.duration"))
	equal(t, "exits", map[string]int64{"gen_ai.agent.name=stubagent": 1}, r.points("acpdrive.agent.exits"))
}

func TestHooksAreChainedAndTheContextIsPassedOn(t *testing.T) {
	var events atomic.Int64
	var seen trace.SpanContext
	r := newRig(t, driver.Options{
		OnEvent: func(driver.Event) { events.Add(1) },
		Meta: func(ctx context.Context, _ driver.MetaRequest) json.RawMessage {
			seen = trace.SpanContextFromContext(ctx)
			return json.RawMessage(`{"mine":"kept"}`)
		},
	})
	stub := stubtest.New(t, stubagent.Scenario{})
	incoming := propagation.MapCarrier{"traceparent": "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01", "tracestate": "shop=7", "baggage": "tenant=blue"}
	ctx := w3c.Extract(t.Context(), incoming)
	session, err := stub.Start(r.opts).NewSession(ctx, driver.SessionConfig{})
	if err == nil {
		_, err = session.Run(ctx, driver.Text(private))
	}
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "Close", nil, session.Agent().Close())

	want := map[string]string{"mine": "kept"}
	maps.Copy(want, incoming)
	equal(t, "session/new", want, metaOf(t, stub.Await("session/new")))
	turn := r.await(turnSpan).SpanContext()
	want["traceparent"] = traceparent(turn)
	equal(t, "session/prompt", want, metaOf(t, stub.Await("session/prompt")))
	equal(t, "the span that Meta saw", turn, seen)
	equal(t, "events: spawn, handshake, turn start and end, sweep, exit", 6, events.Load())
}

func TestAnyMetaTakesTheTraceContext(t *testing.T) {
	const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	ctx := w3c.Extract(t.Context(), propagation.MapCarrier{"traceparent": parent})
	for _, meta := range []string{"", "null", "[1]", "{", `{"traceparent":"old","tracestate":"old=1"}`} {
		equal(t, meta, `{"traceparent":"`+parent+`"}`, string(withTraceContext(ctx, json.RawMessage(meta))))
	}
}

func TestWithNoSDKOnlyWhatTheCallerHasIsSent(t *testing.T) {
	var opts driver.Options
	Instrument(&opts, nil)
	stub := stubtest.New(t, stubagent.Scenario{})
	bag, _ := baggage.Parse("tenant=blue")
	if _, err := stub.Start(&opts).NewSession(baggage.ContextWithBaggage(t.Context(), bag), driver.SessionConfig{}); err != nil {
		t.Fatal(err)
	}
	equal(t, "initialize", nil, metaOf(t, stub.Await("initialize")))
	equal(t, "session/new", map[string]string{"baggage": "tenant=blue"}, metaOf(t, stub.Await("session/new")))
}

func TestSpansEndHoweverTheTurnDoes(t *testing.T) {
	cancel := func(t *driver.Turn, _ context.CancelFunc) { t.Cancel() }
	for name, c := range map[string]struct {
		then       stubagent.Steps
		act        func(*driver.Turn, context.CancelFunc)
		grace      time.Duration
		turn, tool string
	}{
		"tool left open": {then: stubagent.Steps{stubagent.End(acp.StopEndTurn)}, tool: "unfinished"},
		"crash":          {then: stubagent.Steps{stubagent.Stderr(private), stubagent.Exit(3)}, turn: "exited", tool: "unfinished"},
		"error":          {then: stubagent.Steps{stubagent.Fail{Message: private}}, turn: "-32603", tool: "unfinished"},
		"auth":           {then: stubagent.Steps{stubagent.Fail{Code: -32000}}, turn: "auth_required", tool: "unfinished"},
		"bad answer":     {then: stubagent.Steps{stubagent.Reply(`[]`)}, turn: "protocol", tool: "unfinished"},
		"Cancel":         {then: stubagent.Steps{stubagent.AwaitCancel{}}, act: cancel, tool: "cancelled"},
		"deaf":           {then: stubagent.Steps{stubagent.Hang{}}, act: cancel, grace: time.Second, turn: "unresponsive", tool: "cancelled"},
		"context": {then: stubagent.Steps{stubagent.AwaitCancel{}}, turn: "cancelled", tool: "cancelled",
			act: func(_ *driver.Turn, cancel context.CancelFunc) { cancel() }},
		"Close": {then: stubagent.Steps{stubagent.AwaitCancel{}}, turn: "closed", tool: "cancelled",
			act: func(t *driver.Turn, _ context.CancelFunc) { t.Session().Agent().Close() }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, driver.Options{CancelGrace: c.grace})
			open := stubagent.Update(`{"sessionUpdate":"tool_call","toolCallId":"a","title":"x"}`)
			session := r.session(stubtest.New(t, stubagent.Scenario{Turn: append(stubagent.Steps{open}, c.then...)}), driver.SessionConfig{})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			turn, err := session.Prompt(ctx, driver.Text(private))
			if err != nil {
				t.Fatal(err)
			}
			for update := range turn.Updates() {
				if _, ok := update.(*acp.ToolCall); ok && c.act != nil {
					c.act(turn, cancel)
				}
			}
			equal(t, "tool's error", c.tool, texts(r.await("execute_tool other").Attributes())["error.type"])
			span := r.await(turnSpan)
			equal(t, "turn's error", c.turn, texts(span.Attributes())["error.type"])
			equal(t, "turn failed", c.turn != "", span.Status().Code == codes.Error)
			measured := slices.ContainsFunc(slices.Collect(maps.Keys(r.points("gen_ai.client.operation.duration"))),
				func(labels string) bool { return strings.HasPrefix(labels, "error.type="+c.turn) })
			equal(t, "the duration has the error", c.turn != "", measured)
		})
	}
}

func TestSpanEndsWhenTheHandshakeFails(t *testing.T) {
	for want, c := range map[string]struct {
		scenario string
		limit    time.Duration
	}{"exited": {"exit-at-start", 0}, "timeout": {"hang-at-start", time.Millisecond}} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, driver.Options{StartTimeout: c.limit})
			if _, err := driver.Start(t.Context(), stubtest.Load(t, c.scenario).Command(), r.opts); err == nil {
				t.Fatal("the agent started")
			}
			equal(t, "error", want, texts(r.await("create_agent").Attributes())["error.type"])
		})
	}
}

func TestSpansEndWhenMetaPanics(t *testing.T) {
	for _, method := range []string{acp.MethodInitialize, acp.MethodSessionPrompt} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t, driver.Options{Meta: func(_ context.Context, r driver.MetaRequest) json.RawMessage {
				if r.Method == method {
					panic(method)
				}
				return nil
			}})
			defer func() { equal[any](t, "panic", method, recover()) }()
			_, _ = r.session(stubtest.New(t, stubagent.Scenario{}), driver.SessionConfig{}).Run(t.Context(), driver.Text(private))
		})
	}
}

func TestSpanEndsWhenItsEventsAreLost(t *testing.T) {
	r := newRig(t, driver.Options{CancelGrace: 10 * time.Millisecond})
	observe := r.opts.OnEvent
	r.opts.OnEvent = func(e driver.Event) {
		if e.Kind == driver.EventToolCall && e.ToolCall.Status != acp.ToolCompleted {
			observe(e)
		}
	}
	session := r.session(stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Tool{}, stubagent.End(acp.StopRefusal)}}), driver.SessionConfig{})
	if _, err := session.Run(t.Context(), driver.Text(private)); err != nil {
		t.Fatal(err)
	}
	equal(t, "reason", "[refusal]", texts(r.await(turnSpan).Attributes())["gen_ai.response.finish_reasons"])
	equal(t, "Close", nil, session.Agent().Close())
	r.await("create_agent stubagent")
}

func TestSpansHaveTheTimesOfTheirEvents(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, driver.Options{CancelGrace: time.Minute, OnEvent: func(driver.Event) { <-release }})
	session := r.session(stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Tool{}}}), driver.SessionConfig{})
	before := time.Now()
	_, err := session.Run(t.Context(), driver.Text(private))
	after := time.Now()
	close(release)
	equal(t, "Run", nil, err)
	tool, turn := r.await("execute_tool other"), r.await(turnSpan)
	if times := []time.Time{before, turn.StartTime(), tool.StartTime(), tool.EndTime(), turn.EndTime(), after}; !slices.IsSortedFunc(times, time.Time.Compare) {
		t.Errorf("out of order: %v", times)
	}
}

func TestSubagentsCallsWithOneIDAreApart(t *testing.T) {
	const call = `{"sessionUpdate":"tool_call","toolCallId":"a","title":"x"}`
	r := newRig(t, driver.Options{Features: driver.Features{Subagents: true}})
	session := r.session(stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Update(call),
		stubagent.Update(stubagent.JSONOf(&acp.SubagentUpdate{SessionID: "child"})),
		stubagent.Notify{Method: acp.MethodSessionUpdate, Params: `{"sessionId":"child","update":` + call + `}`},
	}}), driver.SessionConfig{})
	_, err := session.Run(t.Context(), driver.Text(private))
	equal(t, "Run", nil, err)
	r.await(turnSpan)
	equal(t, "spans: the handshake, the turn and two calls", 4, len(r.Ended()))
}

func TestOpenToolSpansAreBounded(t *testing.T) {
	r := newRig(t, driver.Options{CancelGrace: time.Minute})
	session := r.session(stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Repeat{Times: maxOpenTools + 5, Steps: stubagent.Steps{
		stubagent.Update(`{"sessionUpdate":"tool_call","toolCallId":"t${i}","title":"x"}`),
	}}}}), driver.SessionConfig{})
	_, err := session.Run(t.Context(), driver.Text(private))
	equal(t, "Run", nil, err)
	r.await(turnSpan)
	equal(t, "spans", maxOpenTools+2, len(r.Ended()))
}

func TestOneOptionsServesAPool(t *testing.T) {
	const size, tasks = 3, 9
	r := newRig(t, driver.Options{})
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Tool{ID: "same", Steps: stubagent.Steps{
		stubagent.Rendezvous{Dir: t.TempDir(), Count: size}, stubagent.Say("${request.params._meta.traceparent}"),
	}}}})
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Size: size, MaxUses: 2, Options: *r.opts})
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	var parents, received [tasks]string
	for i := range tasks {
		wg.Go(func() {
			ctx, task := r.tracer.Start(t.Context(), "task")
			defer task.End()
			result, err := pool.Run(ctx, driver.SessionConfig{}, driver.Text(private))
			equal(t, "Run", nil, err)
			parents[i], received[i] = traceparent(task.SpanContext()), result.Text
		})
	}
	wg.Wait()
	equal(t, "Close", nil, pool.Close())

	children := map[string][]string{}
	for _, s := range r.Ended() {
		children[traceparent(s.Parent())] = append(children[traceparent(s.Parent())], traceparent(s.SpanContext()))
	}
	for i := range tasks {
		equal(t, "the task's turn", []string{received[i]}, children[parents[i]])
		equal(t, "the turn's tools", 1, len(children[received[i]]))
	}
}

func TestTeardownIsCounted(t *testing.T) {
	r := newRig(t, driver.Options{})
	session := r.session(stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Child{}, stubagent.Exit(3)}}), driver.SessionConfig{})
	if _, err := session.Run(t.Context(), driver.Text(private)); err == nil {
		t.Fatal("the turn succeeded")
	}
	equal(t, "Close", nil, session.Agent().Close())
	equal(t, "spawns", map[string]int64{"": 1}, r.points("acpdrive.agent.spawns"))
	equal(t, "exits", map[string]int64{"error.type=exited,gen_ai.agent.name=stubagent": 1}, r.points("acpdrive.agent.exits"))
	equal(t, "swept", map[string]int64{"gen_ai.agent.name=stubagent": 1}, r.points("acpdrive.teardown.swept"))
	equal(t, "signals", 1, r.points("acpdrive.teardown.signals")["acpdrive.signal=SIGTERM,gen_ai.agent.name=stubagent"])
}

func TestResourcesAndLimitsAreCounted(t *testing.T) {
	r := newRig(t, driver.Options{})
	cmd := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Child{}, stubagent.Hang{}}}).Command()
	cmd.Limits.Processes = 1
	agent, err := driver.Start(t.Context(), cmd, r.opts)
	if err != nil {
		t.Fatal(err)
	}
	if session, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()}); err == nil {
		_, _ = session.Run(t.Context(), driver.Text(private)) // its error is that of the exit
	}
	report, err := agent.Shutdown(t.Context())
	equal(t, "Shutdown", nil, err)
	const name = "gen_ai.agent.name=stubagent"
	equal(t, "exits", map[string]int64{"error.type=limit," + name: 1}, r.points("acpdrive.agent.exits"))
	equal(t, "kills", map[string]int64{"acpdrive.limit=processes," + name: 1}, r.points("acpdrive.limit.kills"))
	equal(t, "CPU records", map[string]int64{name: 1}, r.points("acpdrive.agent.cpu.time"))
	equal(t, "memory", map[string]int64{name: max(report.Resources.PeakMemoryBytes, 1)}, r.points("acpdrive.agent.memory.peak"))
}

func TestCachedTokensAndThoughtsAreCountedOnce(t *testing.T) {
	for total, want := range map[int64][2]int64{0: {100, 50}, 150: {100, 50}, 180: {130, 50}, 157: {100, 57}, 187: {130, 57}} {
		input, output := tokens(&acp.Usage{TotalTokens: total, InputTokens: 100, OutputTokens: 50, CachedReadTokens: 20, CachedWriteTokens: 10, ThoughtTokens: 7})
		equal(t, fmt.Sprint("total ", total), want, [2]int64{input, output})
	}
}
