package realagents

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

// TestTurns puts one process of each agent through every kind of turn.
func TestTurns(t *testing.T) {
	forEachVersion(t, func(t *testing.T, s subject) {
		record := filepath.Join(t.TempDir(), "transcript.jsonl")
		opts := driver.Options{Record: record, Files: &driver.Files{}, Terminals: &driver.Terminals{}}
		if s.protocol == 2 { // which has neither
			opts.Files, opts.Terminals = nil, nil
		}
		c := conversation{s, s.start(t, s.mocked(t), opts), record}
		t.Run("TextStreamsInOrder", c.textStreamsInOrder)
		t.Run("AllowedToolRuns", c.allowedToolRuns)
		if s.neverAsks {
			t.Run("ToolRunsUnasked", c.toolRunsUnasked)
		} else {
			t.Run("RefusedToolDoesNotRun", c.refusedToolDoesNotRun)
			t.Run("CancelEndsAnOpenQuestion", c.cancelEndsAnOpenQuestion)
		}
		t.Run("NewFileIsWritten", c.newFileIsWritten)
		t.Run("CancelKeepsTextAndSession", c.cancelKeepsTextAndSession)
		t.Run("TwoSessionsRunAtOnce", c.twoSessionsRunAtOnce)
		t.Run("ChosenModelIsCalled", c.chosenModelIsCalled)
		t.Run("ModelFailureIsTold", c.modelFailureIsTold)
	})
}

type conversation struct {
	subject
	agent  *driver.Agent
	record string
}

// compute prints what its own text does not hold, so only running it can.
const compute = "mock:run expr 6000 + 1234 | tee answer"

func (c conversation) textStreamsInOrder(t *testing.T) {
	const want = `Grüße, "世界" <and> a few more words.`
	turn, err := open(t, c.agent, driver.SessionConfig{}).Prompt(bounded(t), driver.Text("mock:say "+want))
	check(t, err)
	var chunks []string
	for update := range turn.Updates() {
		if text := replyText(update); text != "" {
			chunks = append(chunks, text)
		}
	}
	if len(chunks) < 2 || strings.Join(chunks, "") != want {
		t.Errorf("chunks = %q, want %q in pieces", chunks, want)
	}
	got, err := turn.Wait()
	check(t, err)
	if got.Text != want || !got.Completed() {
		t.Errorf("result = %+v, want the text and end_turn", got)
	}
	if c.noUsage != (got.Usage == nil) || got.Usage != nil && got.Usage.OutputTokens != 5 {
		t.Errorf("usage = %+v, want 5 output tokens, or nil from an agent that reports none", got.Usage)
	}
}

func (c conversation) allowedToolRuns(t *testing.T) {
	session := open(t, c.agent, driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolExecute)})
	got := run(t, session, compute)
	if !got.Completed() || !strings.Contains(got.Text, "7234") {
		t.Errorf("the turn ended %q with %q, want end_turn and the command's output", got.StopReason, got.Text)
	}
	wantOneCall(t, got, acp.ToolExecute)
	wantFile(t, filepath.Join(session.Dir(), "answer"), "7234\n")
	c.wantCalled(t, "terminal/create", false)
}

// The docs warn of this, and must change when the agent does.
func (c conversation) toolRunsUnasked(t *testing.T) {
	session := open(t, c.agent, driver.SessionConfig{}) // which refuses everything
	run(t, session, compute)
	wantFile(t, filepath.Join(session.Dir(), "answer"), "7234\n")
	c.wantCalled(t, "session/request_permission", false)
}

func (c conversation) refusedToolDoesNotRun(t *testing.T) {
	// The first answer must not widen to "always", or nobody asks again.
	answers := make(chan driver.Decision, 2)
	answers <- driver.Allow()
	answers <- driver.Reject()
	close(answers)
	session := open(t, c.agent, driver.SessionConfig{
		Permission: func(context.Context, driver.PermissionRequest) (driver.Decision, error) { return <-answers, nil },
	})
	file := filepath.Join(session.Dir(), "answer")
	run(t, session, compute)
	check(t, os.Remove(file))

	got := run(t, session, compute)
	if got.StopReason != c.afterRefusal || got.Cancelled || len(answers) != 0 {
		t.Errorf("result = %+v with %d answers unused, want %q, not cancelled by us, and none", got, len(answers), c.afterRefusal)
	}
	wantNoFile(t, file)
	wantReply(t, session, "mock:say Still here.", "Still here.")
}

func (c conversation) newFileIsWritten(t *testing.T) {
	session := open(t, c.agent, driver.SessionConfig{Permission: c.editPolicy()})
	file := filepath.Join(session.Dir(), "note.txt")
	if c.writesThroughUs { // Then the missing parent is ours to create.
		file = filepath.Join(session.Dir(), "new", "note.txt")
	}
	got := run(t, session, "mock:write "+file+" Ünïcode and all.")
	wantOneCall(t, got, acp.ToolEdit)
	wantFile(t, file, "Ünïcode and all.\n")
	c.wantCalled(t, "fs/write_text_file", c.writesThroughUs)
}

// editPolicy also goes by the paths in v2, whose diffs name them in another way.
func (c conversation) editPolicy() driver.Policy {
	if c.protocol == 2 {
		return driver.AllOf(driver.AllowKinds(acp.ToolEdit), driver.AllowPaths())
	}
	return driver.AllowKinds(acp.ToolEdit)
}

func (c conversation) cancelKeepsTextAndSession(t *testing.T) {
	session := open(t, c.agent, driver.SessionConfig{})
	turn := hang(t, session)
	turn.Cancel()
	got, err := turn.Wait()
	check(t, err)
	if got.StopReason != acp.StopCancelled || !got.Cancelled || got.Text != halfReply {
		t.Errorf("result = %+v, want a cancelled turn with the text %q", got, halfReply)
	}
	wantReply(t, session, "mock:say Still here.", "Still here.")
}

func (c conversation) cancelEndsAnOpenQuestion(t *testing.T) {
	released := make(chan struct{})
	session := open(t, c.agent, driver.SessionConfig{
		Permission: func(ctx context.Context, req driver.PermissionRequest) (driver.Decision, error) {
			defer close(released)
			req.Session.Cancel()
			<-ctx.Done()
			return driver.Allow(), nil // Too late to count.
		},
	})
	got := run(t, session, compute)
	if !got.Cancelled || len(got.ToolCalls) != 1 || !got.ToolCalls[0].Cancelled {
		t.Fatalf("result = %+v, want a cancelled turn with one cancelled tool call", got)
	}
	<-released
	wantReply(t, session, "mock:say Still here.", "Still here.")
	wantNoFile(t, filepath.Join(session.Dir(), "answer"))
}

func (c conversation) twoSessionsRunAtOnce(t *testing.T) {
	first := open(t, c.agent, driver.SessionConfig{})
	second := open(t, c.agent, driver.SessionConfig{Permission: driver.AllowAll()})
	held := hang(t, first)

	run(t, second, compute)
	wantFile(t, filepath.Join(second.Dir(), "answer"), "7234\n")
	wantNoFile(t, filepath.Join(first.Dir(), "answer"))
	alsoHeld := hang(t, second)

	// Each turn outlasts what happens to the other, and keeps its own text.
	for _, turn := range []*driver.Turn{alsoHeld, held} {
		select {
		case <-turn.Done():
			t.Error("a turn ended before it was cancelled")
		default:
		}
		turn.Cancel()
		if got, err := turn.Wait(); err != nil || got.Text != halfReply || len(got.ToolCalls) != 0 {
			t.Errorf("Wait = %+v, %v; want only the text %q", got, err, halfReply)
		}
	}
}

func (c conversation) chosenModelIsCalled(t *testing.T) {
	session := open(t, c.agent, driver.SessionConfig{})
	if got := run(t, session, "mock:model"); got.Text == c.modelSent {
		t.Fatalf("%q is the default, so choosing it proves nothing", got.Text)
	}
	if err := session.SetModel(bounded(t), "no-such-model"); !errors.Is(err, driver.ErrUnsupported) {
		t.Errorf("SetModel of an unlisted model = %v, want ErrUnsupported", err)
	}
	if c.model == "" {
		if models := session.State().Models; len(models) > 0 {
			t.Errorf("State().Models = %+v, want none", models)
		}
		return
	}
	check(t, session.SetModel(bounded(t), c.model))
	if got := session.State().Model; got != c.model {
		t.Errorf("State().Model = %q, want %q", got, c.model)
	}
	wantReply(t, session, "mock:model", c.modelSent)
}

func (c conversation) modelFailureIsTold(t *testing.T) {
	session := open(t, c.agent, driver.SessionConfig{})
	got, err := session.Run(bounded(t), driver.Text("mock:fail"))
	if c.modelErrorIsLost {
		if err != nil || !got.Empty {
			t.Errorf("Run = %+v, %v; want an empty turn", got, err)
		}
		return
	}
	told := got.Text
	if c.modelErrorIsText {
		check(t, err)
	} else if failure, ok := errors.AsType[*acp.Error](err); ok {
		told = failure.Error()
	} else {
		t.Fatalf("Run = %+v, %v; want the agent's error", got, err)
	}
	if !strings.Contains(told, "the mock was told to fail") {
		t.Errorf("we were told %q, want the model's message", told)
	}
	wantReply(t, session, "mock:say Still here.", "Still here.")
}

func (c conversation) wantCalled(t *testing.T, method string, want bool) {
	t.Helper()
	got := slices.ContainsFunc(frames(t, c.record), func(f schematest.Frame) bool {
		return strings.Contains(string(f.Msg), `"method":"`+method+`"`)
	})
	if got != want {
		t.Errorf("the agent called %s: %v, want %v", method, got, want)
	}
}

func wantOneCall(t *testing.T, result driver.Result, kind acp.ToolKind) {
	t.Helper()
	var got []string
	for _, call := range result.ToolCalls {
		got = append(got, string(call.Kind)+" "+string(call.Status))
	}
	if diff := cmp.Diff([]string{string(kind) + " completed"}, got); diff != "" {
		t.Errorf("tool calls of the turn that said %q (-want +got):\n%s", result.Text, diff)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("ReadFile = %q, %v; want %q", got, err, want)
	}
}

func wantNoFile(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat(%q) = %v, want no such file", path, err)
	}
}
