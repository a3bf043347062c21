package realagents

import (
	"errors"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
)

func TestSessionOutlivesAKilledAgent(t *testing.T) {
	forEachVersion(t, func(t *testing.T, s subject) {
		const word = "Marmalade."
		cmd := s.mocked(t)
		victim := s.start(t, cmd, driver.Options{})
		before := open(t, victim, driver.SessionConfig{})
		wantReply(t, before, "mock:say "+word, word)

		turn := hang(t, before)
		killOthers(t)
		partial, err := turn.Wait()
		if exit, ok := errors.AsType[*driver.ExitError](err); !ok || exit.Status.Signal != "SIGKILL" || partial.Text != halfReply {
			t.Fatalf("Wait = %+v, %v; want the text so far and an ExitError for SIGKILL", partial, err)
		}
		check(t, victim.Close())

		agent := s.start(t, cmd, driver.Options{})
		after, err := agent.ReopenSession(bounded(t), before.ID(), driver.SessionConfig{Dir: before.Dir()})
		check(t, err)
		if after.Origin() != s.reopens {
			t.Errorf("Origin = %q, want %q", after.Origin(), s.reopens)
		}
		// The model is sent the old history, and none of it is taken for the reply.
		wantReply(t, after, "mock:recall", "I said: "+word)
		check(t, after.Close(bounded(t)))

		replayed := make(chan string, 1000)
		_, err = agent.LoadSession(bounded(t), before.ID(), driver.SessionConfig{
			Dir: before.Dir(),
			OnUpdate: func(n driver.SessionUpdate) {
				if n.Replayed {
					replayed <- replyText(n.Update)
				}
			},
		})
		check(t, err)
		var history string
		for len(replayed) > 0 {
			history += <-replayed
		}
		if !strings.HasPrefix(history, word) || !strings.HasSuffix(history, "I said: "+word) {
			t.Errorf("replayed replies = %q, want those from before and after the kill", history)
		}

		if _, err := agent.ReopenSession(bounded(t), "7b0e7c1e-0000-4000-8000-000000000000", driver.SessionConfig{Dir: before.Dir()}); err == nil {
			t.Error("a session that never was has been reopened")
		}
	})
}
