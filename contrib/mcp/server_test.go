package acpmcp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/acp"
	acpmcp "github.com/acpdrive/acpdrive/contrib/mcp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// A server that outlives its session shows as a leaked goroutine.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type terms struct {
	A int `json:"a" jsonschema:"the first term"`
	B int `json:"b"`
}

var add = acpmcp.NewTool("add_terms", "Add two numbers.", func(_ context.Context, in terms) (int, error) { return in.A + in.B, nil })

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// caller is a stub that calls the tool that the prompt names, and says the answer.
func caller(t *testing.T, arguments stubagent.JSON) *stubtest.Stub {
	return stubtest.New(t, stubagent.Scenario{Store: t.TempDir(), Turn: stubagent.Steps{
		stubagent.Tool{Steps: stubagent.Steps{stubagent.CallTool{Name: "${prompt}", Arguments: arguments}}},
		stubagent.Say("${answer.result.content.0.text}${answer.error.message}"),
	}})
}

func wantCall(t *testing.T, session *driver.Session, tool string, status acp.ToolCallStatus, text string) {
	t.Helper()
	got, err := session.Run(t.Context(), driver.Text(tool))
	check(t, err)
	if !strings.Contains(got.Text, text) || got.ToolCalls[0].Status != status {
		t.Errorf("%s: %s with %q, want %s with %q", tool, got.ToolCalls[0].Status, got.Text, status, text)
	}
}

func TestAgentGetsResultsAndFailures(t *testing.T) {
	session, err := acpmcp.Open(t.Context(), caller(t, `{"a":40,"b":2}`).Start(nil).NewSession, driver.SessionConfig{}, add,
		acpmcp.NewTool("text", "", func(context.Context, terms) (string, error) { return `say "é"`, nil }),
		acpmcp.NewTool("object", "", func(_ context.Context, in terms) (terms, error) { return in, nil }),
		acpmcp.NewTool("fails", "", func(context.Context, terms) (int, error) { return 0, errors.New("no such ticket") }),
		acpmcp.NewTool("panics", "", func(context.Context, terms) (int, error) { panic("on purpose") }),
		acpmcp.NewTool("unencodable", "", func(context.Context, terms) (func(), error) { return func() {}, nil }),
		acpmcp.NewTool("mistyped", "", func(context.Context, map[string]string) (int, error) { return 0, nil }),
	)
	check(t, err)
	wantCall(t, session, "panics", "failed", "tool panics panicked")
	wantCall(t, session, "add_terms", "completed", "42")
	wantCall(t, session, "text", "completed", `say "é"`)
	wantCall(t, session, "object", "completed", `{"a":40,"b":2}`)
	wantCall(t, session, "fails", "failed", "no such ticket")
	wantCall(t, session, "unencodable", "failed", "encode the result")
	wantCall(t, session, "mistyped", "failed", `want "string"`)
	wantCall(t, session, "absent", "failed", "unknown tool")
}

func TestReopenedSessionHasItsTools(t *testing.T) {
	stub := caller(t, `{"a":1,"b":2}`)
	first := stub.Start(nil)
	before, err := acpmcp.Open(t.Context(), first.NewSession, driver.SessionConfig{}, add)
	check(t, err)
	check(t, first.Close())
	after, err := acpmcp.Open(t.Context(), func(ctx context.Context, cfg driver.SessionConfig) (*driver.Session, error) {
		return stub.Start(nil).ReopenSession(ctx, before.ID(), cfg)
	}, driver.SessionConfig{}, add)
	check(t, err)
	wantCall(t, after, "add_terms", "completed", "3")
}

// blocker returns a tool that reports when it has begun, and when its context has ended.
func blocker() (tool acpmcp.Tool, began, ended chan struct{}) {
	began, ended = make(chan struct{}, 100), make(chan struct{}, 100)
	return acpmcp.NewTool("block", "", func(ctx context.Context, _ struct{}) (string, error) {
		began <- struct{}{}
		<-ctx.Done()
		ended <- struct{}{}
		return "", ctx.Err()
	}), began, ended
}

func TestRunningCallEndsWithTheSession(t *testing.T) {
	for name, end := range map[string]func(*stubtest.Stub, *driver.Session){
		"closed":     func(_ *stubtest.Stub, session *driver.Session) { check(t, session.Close(t.Context())) },
		"agent dies": func(stub *stubtest.Stub, _ *driver.Session) { stub.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			tool, began, ended := blocker()
			stub := caller(t, "")
			session, err := acpmcp.Open(t.Context(), stub.Start(nil).NewSession, driver.SessionConfig{}, tool)
			check(t, err)
			_, err = session.Prompt(t.Context(), driver.Text("block"))
			check(t, err)
			<-began
			end(stub, session)
			<-ended
		})
	}
}

// bearer adds an Authorization header to each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", string(b))
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
}

func connect(t *testing.T, config *acp.MCPServerHTTP) *mcp.ClientSession {
	t.Helper()
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint: config.URL, HTTPClient: &http.Client{Transport: bearer(config.Headers[0].Value)}, MaxRetries: -1,
	}, nil)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func serve(t *testing.T, tools ...acpmcp.Tool) (*acp.MCPServerHTTP, func()) {
	t.Helper()
	config, stop, err := acpmcp.Serve(tools...)
	check(t, err)
	t.Cleanup(stop)
	return config, stop
}

func TestOnlyTheSessionsOwnTokenIsAccepted(t *testing.T) {
	ours, _ := serve(t, add)
	other, _ := serve(t, add)
	if !strings.HasPrefix(ours.URL, "http://127.0.0.1:") {
		t.Errorf("URL = %q, want one on loopback", ours.URL)
	}
	for token, refused := range map[string]bool{"": true, "Bearer ": true, other.Headers[0].Value: true, ours.Headers[0].Value: false} {
		reply, err := (&http.Client{Transport: bearer(token)}).Post(ours.URL, "application/json", strings.NewReader("{}"))
		check(t, err)
		check(t, reply.Body.Close())
		if (reply.StatusCode == http.StatusUnauthorized) != refused {
			t.Errorf("token %q: %s", token, reply.Status)
		}
	}
}

func TestCallsAreBoundedCancelledAndAwaited(t *testing.T) {
	tool, began, ended := blocker()
	config, stop := serve(t, tool, add)
	client := connect(t, config)
	const limit = 64
	first, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i := range limit {
		ctx := t.Context()
		if i == 0 {
			ctx = first
		}
		go func() { _, _ = client.CallTool(ctx, &mcp.CallToolParams{Name: "block"}) }()
		<-began
	}
	if got, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "add_terms", Arguments: terms{}}); err != nil || !got.IsError {
		t.Errorf("a call past the limit gave %+v, %v; want a refusal", got, err)
	}
	cancel()
	<-ended
	stop()
	if len(ended) != limit-1 {
		t.Errorf("stop returned when %d of %d calls had ended", len(ended), limit-1)
	}
}

func TestNoCallRunsOnceTheSessionHasAnError(t *testing.T) {
	// A blocked OnUpdate holds back Done, and so keeps the server up.
	blocked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Say("a"), stubagent.Hang{}}})
	agent := stub.Start(nil)
	var client *mcp.ClientSession
	session, err := acpmcp.Open(t.Context(), func(ctx context.Context, cfg driver.SessionConfig) (*driver.Session, error) {
		client = connect(t, cfg.MCPServers[0].(*acp.MCPServerHTTP))
		return agent.NewSession(ctx, cfg)
	}, driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { close(blocked); <-release }}, add)
	check(t, err)
	_, err = session.Prompt(t.Context(), driver.Text("go"))
	check(t, err)
	<-blocked
	stub.Kill()
	<-agent.Done()
	if got, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "add_terms", Arguments: terms{}}); err == nil && !got.IsError {
		t.Errorf("a call ran after %v", session.Err())
	}
}

func TestBadToolsAreRefusedBeforeTheSessionOpens(t *testing.T) {
	open := func(context.Context, driver.SessionConfig) (*driver.Session, error) { return nil, io.EOF }
	nothing := func(context.Context, struct{}) (int, error) { return 0, nil }
	for want, tool := range map[string]acpmcp.Tool{
		`tool name ""`:                    {},
		`tool name "a b"`:                 acpmcp.NewTool("a b", "", nothing),
		`two tools are named "add_terms"`: acpmcp.NewTool("add_terms", "", nothing),
		`tool "a" has no function`:        acpmcp.NewTool[terms, int]("a", "", nil),
		`"object"`:                        acpmcp.NewTool("a", "", func(context.Context, int) (int, error) { return 0, nil }),
	} {
		if _, err := acpmcp.Open(t.Context(), open, driver.SessionConfig{}, add, tool); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	taken := driver.SessionConfig{MCPServers: []acp.MCPServer{&acp.MCPServerStdio{Name: "host"}}}
	if _, err := acpmcp.Open(t.Context(), open, taken, add); err == nil || !strings.Contains(err.Error(), `named "host"`) {
		t.Errorf("got %v, want the server's name refused", err)
	}
}

func TestAgentWithoutMCPOverHTTPIsUnsupported(t *testing.T) {
	if _, err := acpmcp.Open(t.Context(), stubtest.Load(t, "minimal").Start(nil).NewSession, driver.SessionConfig{}, add); !errors.Is(err, driver.ErrUnsupported) {
		t.Errorf("Open = %v, want ErrUnsupported", err)
	}
}
