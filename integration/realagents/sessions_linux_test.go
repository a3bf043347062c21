package realagents

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// One test has all of these, because starting an agent takes seconds.
func TestSessionsCarryOn(t *testing.T) {
	forEachVersion(t, func(t *testing.T, s subject) {
		if s.name == sdk.name {
			t.Skip("it has none of the vendors' ways")
		}
		const word = "Marmalade."
		cmd := s.mocked(t)
		first := s.start(t, cmd, driver.Options{})
		session := open(t, first, driver.SessionConfig{Permission: driver.AllowAll()})
		wantReply(t, session, "mock:say "+word, word)
		t.Run("command", func(t *testing.T) { testCommand(t, s, session) })
		t.Run("steer", func(t *testing.T) { testSteer(t, s, session) })
		chooseOtherSettings(t, s, session)
		t.Run("fork", func(t *testing.T) { testFork(t, s, session, word) })

		wantRecall(t, session, word)
		killOthers(t)
		<-first.Done()
		stored, err := json.Marshal(session.Bookmark())
		check(t, err)
		t.Logf("bookmark: %s", stored)
		var b driver.Bookmark
		check(t, json.Unmarshal(stored, &b))
		second := s.start(t, cmd, driver.Options{})
		restored, err := second.RestoreSession(bounded(t), b, driver.SessionConfig{})
		check(t, err)
		wantRecall(t, restored, word)
		wantSettings(t, s, restored, b)

		b.SessionID = "7b0e7c1e-0000-4000-8000-000000000000"
		for _, b.Dir = range []string{b.Dir, t.TempDir()} {
			if _, err := second.RestoreSession(bounded(t), b, driver.SessionConfig{}); !errors.Is(err, driver.ErrSessionNotFound) {
				t.Errorf("restoring a session that never was: %v, want ErrSessionNotFound", err)
			}
		}
	})
}

func testCommand(t *testing.T, s subject, session *driver.Session) {
	// Codex loses what a command prints in its first moment.
	const line = "sleep 1; echo one; sleep 0.2; echo two >&2; exit 3"
	calls := run(t, session, "mock:run "+line).ToolCalls
	if len(calls) != 1 {
		t.Fatalf("tool calls = %+v, want one", calls)
	}
	want := []any{line, []string{"one", "two"}, new(3)}
	if s.name == gemini.name {
		want[2] = (*int)(nil)
	}
	if diff := cmp.Diff(want, []any{calls[0].Command, strings.Fields(calls[0].Output), calls[0].ExitCode}); diff != "" {
		t.Errorf("command, output and exit code (-want +got):\n%s", diff)
	}
	if s.name == gemini.name { // it announces a command that it does not ask about in another way
		if c := run(t, session, "mock:run echo hi").ToolCalls[0]; c.Command != "echo hi" || c.Output != "hi" {
			t.Errorf("the call has the command %q and the output %q", c.Command, c.Output)
		}
	}
}

func testSteer(t *testing.T, s subject, session *driver.Session) {
	offered := s.name == claude.name || s.name == codex.name
	if got := session.Agent().Capabilities().Steering; got != offered {
		t.Fatalf("Steering = %v, want %v", got, offered)
	}
	if !offered {
		return
	}
	var turn *driver.Turn
	want := []string{"Steered."}
	if s.protocol == 2 { // Claude takes no prompt while its model is answering
		turn = inTool(t, session)
	} else {
		turn, want = hang(t, session), []string{halfReply, "Steered."}
	}
	check(t, turn.Steer(bounded(t), driver.Text("mock:say Steered.")))
	result, err := turn.Wait()
	if err != nil || !result.Completed() || !slices.Equal(result.Messages, want) {
		t.Errorf("the steered turn gave %+v, %v; want the messages %q", result, err, want)
	}
	if err := turn.Steer(bounded(t), driver.Text("mock:say Late.")); !errors.Is(err, driver.ErrNotSteered) {
		t.Errorf("a steer after the turn: %v, want ErrNotSteered", err)
	}
	for round := range 4 {
		steerAtTheEnd(t, session, round)
	}
}

// inTool returns a turn whose tool call has begun, and takes a second.
func inTool(t *testing.T, session *driver.Session) *driver.Turn {
	t.Helper()
	turn, err := session.Prompt(bounded(t), driver.Text("mock:run sleep 1"))
	check(t, err)
	for update := range turn.Updates() {
		if _, ok := update.(*acp.ToolCall); ok {
			break
		}
	}
	return turn
}

// steerAtTheEnd steers a turn of one word after some of its updates, so that the
// steer comes before the reply, or close to the turn's end.
func steerAtTheEnd(t *testing.T, session *driver.Session, round int) {
	turn, err := session.Prompt(bounded(t), driver.Text("mock:say Short."))
	check(t, err)
	for range round {
		for range turn.Updates() {
			break
		}
	}
	word := fmt.Sprintf("Word%d.", round)
	steerErr := turn.Steer(bounded(t), driver.Text("mock:say "+word))
	result, err := turn.Wait()
	check(t, err)
	if steerErr != nil && !errors.Is(steerErr, driver.ErrNotSteered) || (steerErr == nil) != strings.Contains(result.Text, word) {
		t.Errorf("Steer = %v, and the reply is %q", steerErr, result.Text)
	}
}

func testFork(t *testing.T, s subject, parent *driver.Session, word string) {
	fork, err := parent.Fork(bounded(t), driver.SessionConfig{})
	if !slices.Contains([]string{claude.name, codex.name, openCode.name}, s.name) {
		if !errors.Is(err, driver.ErrUnsupported) {
			t.Errorf("Fork: %v, want ErrUnsupported", err)
		}
		return
	}
	check(t, err)
	run(t, fork, "mock:say Forked.")
	wantRecall(t, fork, word)
	wantSettings(t, s, fork, parent.Bookmark())
	check(t, fork.Close(bounded(t)))
	if said := run(t, parent, "mock:recall").Text; strings.Contains(said, "Forked.") {
		t.Errorf("the parent learned from its fork: %q", said)
	}
}

// chooseOtherSettings leaves the default model, mode and depth of thought.
func chooseOtherSettings(t *testing.T, s subject, session *driver.Session) {
	t.Helper()
	if s.model != "" {
		check(t, session.SetModel(bounded(t), s.model))
	}
	for _, mode := range session.State().Modes {
		if value := string(mode.Value); strings.HasSuffix(value, "plan") || value == "workspace-write" {
			check(t, session.SetMode(bounded(t), value))
		}
	}
	for _, o := range session.State().Options {
		if o.Category == acp.CategoryThoughtLevel && slices.ContainsFunc(o.Options.All(), func(v acp.SessionConfigSelectOption) bool { return v.Value == "high" }) {
			check(t, session.SetOption(bounded(t), o.ID, "high"))
		}
	}
}

func wantRecall(t *testing.T, session *driver.Session, word string) {
	t.Helper()
	if said := run(t, session, "mock:recall").Text; !strings.HasPrefix(said, "I said: "+word) {
		t.Errorf("the session recalls %q, want %q first", said, word)
	}
}

func wantSettings(t *testing.T, s subject, session *driver.Session, want driver.Bookmark) {
	t.Helper()
	if said := run(t, session, "mock:model").Text; !strings.Contains(said, s.modelSent) {
		t.Errorf("the model says %q, want %q", said, s.modelSent)
	}
	want.SessionID = session.ID()
	if diff := cmp.Diff(want, session.Bookmark()); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}
