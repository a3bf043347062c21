package acptemporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func suite() *testsuite.WorkflowTestSuite {
	s := &testsuite.WorkflowTestSuite{}
	s.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	return s
}

// registry lets Register serve the SDK's test environment.
type registry struct {
	*testsuite.TestActivityEnvironment
}

func (registry) RegisterDynamicActivity(any, activity.DynamicRegisterOptions) {}

// serve offers the stub as "stub", and returns a way to run the activity.
func serve(t *testing.T, stub *stubtest.Stub, agent Agent) func(input any) (Result, error) {
	t.Helper()
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { equal(t, "Close", nil, pool.Close()) })
	if agent.Pool = pool; agent.Workspaces == "" {
		agent.Session.Dir = t.TempDir()
	}
	env := suite().NewTestActivityEnvironment()
	if err := Register(registry{env}, map[string]Agent{"stub": agent}); err != nil {
		t.Fatal(err)
	}
	return func(input any) (result Result, err error) {
		value, err := env.ExecuteActivity(ActivityName, input)
		if err == nil {
			err = value.Get(&result)
		}
		return result, err
	}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func wantFailure(t *testing.T, err error, kind string, retry bool) *temporal.ApplicationError {
	t.Helper()
	app, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || app.Type() != kind || app.NonRetryable() == retry {
		t.Fatalf("got %v, want type %s with retry %v", err, kind, retry)
	}
	return app
}

var hello = Task{Agent: "stub", Prompt: "hello"}

func TestOnlyTheWorkerConfiguresATurn(t *testing.T) {
	root := t.TempDir()
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Say("${prompt} in ${cwd}:"),
		stubagent.Ask{Kind: acp.ToolRead, Allowed: stubagent.Steps{stubagent.Say(" read")}},
		stubagent.Ask{Kind: acp.ToolDelete, Allowed: stubagent.Steps{stubagent.Say(" deleted")}},
		stubagent.End(acp.StopRefusal),
	}})
	var updates atomic.Int64
	run := serve(t, stub, Agent{Workspaces: root, Session: driver.SessionConfig{
		Permission: driver.AllowKinds(acp.ToolRead), OnUpdate: func(driver.SessionUpdate) { updates.Add(1) },
	}})
	dir := filepath.Join(root, "made later")
	equal(t, "Mkdir", nil, os.Mkdir(dir, 0o700))
	result, err := run(map[string]string{"agent": "stub", "workspace": "made later", "prompt": "hello", "command": "false", "dir": root, "permission": "allow"})
	equal(t, "error", nil, err)
	equal(t, "result", Result{SessionID: result.SessionID, StopReason: acp.StopRefusal, Text: "hello in " + dir + ": read", ToolCalls: 2, Resources: result.Resources}, result)
	if result.Resources.CPUSeconds <= 0 || result.Resources.PeakMemoryBytes <= 0 {
		t.Errorf("resources = %+v", result.Resources)
	}
	if result.SessionID == "" || updates.Load() < 2 {
		t.Errorf("session %q, and the worker's hook saw %d updates", result.SessionID, updates.Load())
	}
}

func TestBadTaskIsRefusedBeforeAnAgentStarts(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	equal(t, "setup", nil, errors.Join(os.MkdirAll(filepath.Join(root, "repo", "sub"), 0o700), os.Mkdir(filepath.Join(root, ".git"), 0o700),
		os.Symlink(outside, filepath.Join(root, "link")), os.WriteFile(filepath.Join(root, "file"), nil, 0o600)))
	stub := stubtest.New(t, stubagent.Scenario{})
	run := serve(t, stub, Agent{Workspaces: root})
	causes := map[Task]string{
		{Agent: "sh", Workspace: "repo", Prompt: "x"}:               `no agent "sh": this worker has ["stub"]`,
		{Agent: "stub", Workspace: "repo", Prompt: " \r\n"}:         "blank",
		{Agent: "stub", Workspace: "repo", Prompt: "/mode"}:         "command",
		{Agent: "stub", Workspace: "repo", Prompt: "\uFEFF\n/mode"}: "command",
		{Agent: "stub", Prompt: "x"}:                                "names no workspace",
	}
	for _, name := range []string{".", "..", "../" + filepath.Base(outside), outside, "repo/sub", "repo/..", "link", "file", ".git", "missing"} {
		causes[Task{Agent: "stub", Workspace: name, Prompt: "x"}] = "no workspace"
	}
	for task, cause := range causes {
		_, err := run(task)
		if app := wantFailure(t, err, "InvalidTask", false); !strings.Contains(app.Message(), cause) {
			t.Errorf("%+v: %q does not say %q", task, app.Message(), cause)
		}
	}
	_, err := serve(t, stub, Agent{})(Task{Agent: "stub", Workspace: "example", Prompt: "x"})
	_ = wantFailure(t, err, "InvalidTask", false)
	equal(t, "processes", nil, stub.Processes())
}

func TestFailureIsTypedAndComesAfterTeardown(t *testing.T) {
	for _, c := range []struct {
		kind    string
		retry   bool
		step    stubagent.Step
		session driver.SessionConfig
	}{
		{kind: "AgentExited", retry: true, step: stubagent.Exit(3)},
		{kind: "Failed", retry: true, step: stubagent.Fail{Message: strings.Repeat("€", 4*maxWord)}},
		{kind: "AuthRequired", step: stubagent.Fail{Code: -32000}},
		{kind: "Rejected", step: stubagent.Fail{Code: -32602}},
		{kind: "Protocol", step: stubagent.Reply(`[]`)},
		{kind: "TurnTimeout", step: stubagent.AwaitCancel{}, session: driver.SessionConfig{Timeout: 200 * time.Millisecond}},
		{kind: "Stalled", retry: true, step: stubagent.AwaitCancel{}, session: driver.SessionConfig{IdleTimeout: 200 * time.Millisecond}},
	} {
		t.Run(c.kind, func(t *testing.T) {
			var agent atomic.Pointer[driver.Agent]
			c.session.OnUpdate = func(n driver.SessionUpdate) { agent.Store(n.Session.Agent()) }
			stub := stubtest.New(t, stubagent.Scenario{
				Turn:  stubagent.Steps{stubagent.Say("so far"), c.step},
				OnEOF: stubagent.Steps{stubagent.Sleep(100 * time.Millisecond)},
			})
			_, err := serve(t, stub, Agent{Session: c.session})(hello)
			app := wantFailure(t, err, c.kind, c.retry)
			select {
			case <-agent.Load().Done():
			default:
				t.Error("the agent is still there")
			}
			var partial Result
			equal(t, "details", nil, app.Details(&partial))
			equal(t, "partial text", "so far", partial.Text)
			equal(t, "message is bounded", true, len(app.Message()) <= maxWord)
		})
	}
}

func TestStoppingWorkerLeavesTheTaskToAnother(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range []error{context.Canceled, driver.ErrClosed} {
		_ = wantFailure(t, failure(ctx, fmt.Errorf("turn: %w", err), Result{}), "Interrupted", true)
	}
}

func TestAgentThatMayStillRunIsNotRetriedOrCalledCancelled(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(temporal.NewCanceledError())
	for _, err := range []error{teardown.ErrStillRunning, teardown.ErrUnverified} {
		_ = wantFailure(t, failure(ctx, errors.Join(&driver.ExitError{}, err), Result{}), "NotEnded", false)
	}
	_ = wantFailure(t, failure(t.Context(), errors.Join(&teardown.LimitError{}, &driver.ExitError{}), Result{}), "LimitExceeded", false)
}

func TestResultFitsInAPayload(t *testing.T) {
	huge := strings.Repeat("<", 3<<20) // six bytes each in JSON
	result := summarize(acp.SessionID(huge), driver.Result{
		StopReason: acp.StopReason(huge), Text: huge + "the end", Usage: &acp.Usage{Meta: json.RawMessage(`"` + huge + `"`)},
	})
	data, err := json.Marshal(result)
	if err != nil || len(data) > 2e6 || !result.Truncated || !strings.HasSuffix(result.Text, "the end") {
		t.Errorf("%d bytes, truncated %v, error %v", len(data), result.Truncated, err)
	}
	equal(t, "cut on a character", strings.Repeat("€", maxText/3), summarize("", driver.Result{Text: strings.Repeat("€", maxText)}).Text)
	equal(t, "truncated at the limit", false, summarize("", driver.Result{Text: huge[:maxText]}).Truncated)
}

func TestRegisterSaysWhatIsWrong(t *testing.T) {
	pool := new(driver.Pool)
	remote, err := driver.NewPool(driver.Command{Path: os.Args[0]}, driver.PoolConfig{Options: driver.Options{Remote: &driver.Remote{}}})
	equal(t, "NewPool", nil, err)
	defer remote.Close()
	for cause, agents := range map[string]map[string]Agent{
		"no mount": {"a": {Pool: remote, Workspaces: t.TempDir()}},
		"none":     nil,
		"no pool":  {"a": {}},
		"neither":  {"a": {Pool: pool}},
		"missing":  {"a": {Pool: pool, Workspaces: filepath.Join(t.TempDir(), "missing")}},
	} {
		if err := Register(nil, agents); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestRunTurnFillsInOnlyWhatIsUnset(t *testing.T) {
	own := workflow.ActivityOptions{HeartbeatTimeout: time.Minute, StartToCloseTimeout: 2 * time.Hour, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}}
	for want, opts := range map[string]workflow.ActivityOptions{
		"3 30s 1h0m0s": {}, "1 1m0s 2h0m0s": own,
		"3 30s 1m0s": {StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second}},
	} {
		var got string
		env := suite().NewTestWorkflowEnvironment()
		env.RegisterActivityWithOptions(func(ctx context.Context, _ Task) error {
			info := activity.GetInfo(ctx)
			got = fmt.Sprint(info.Attempt, info.HeartbeatTimeout, info.StartToCloseTimeout)
			return errors.New("again")
		}, activity.RegisterOptions{Name: ActivityName})
		env.SetTestTimeout(time.Minute)
		env.ExecuteWorkflow(func(ctx workflow.Context) error {
			return RunTurn(workflow.WithActivityOptions(ctx, opts), hello).Get(ctx, nil)
		})
		equal(t, "attempts and timeouts", want, got)
	}
}

// Histories keep these payloads, so every later release must read them.
func TestFirstPayloadsStillOpen(t *testing.T) {
	type payloads struct {
		Task     Task
		Result   Result
		Progress Progress
	}
	var got payloads
	equal(t, "error", nil, json.Unmarshal([]byte(`{
		"Task": {"agent": "a", "workspace": "w", "prompt": "p"},
		"Result": {"sessionId": "s", "stopReason": "end_turn", "text": "t", "truncated": true, "toolCalls": 2,
			"usage": {"totalTokens": 3, "inputTokens": 2, "outputTokens": 1}},
		"Progress": {"sessionId": "s", "updates": 4}}`), &got))
	equal(t, "payloads", payloads{
		Task{Agent: "a", Workspace: "w", Prompt: "p"},
		Result{SessionID: "s", StopReason: acp.StopEndTurn, Text: "t", Truncated: true, ToolCalls: 2, Usage: &acp.Usage{TotalTokens: 3, InputTokens: 2, OutputTokens: 1}},
		Progress{SessionID: "s", Updates: 4},
	}, got)
}
