package dialect

import (
	"errors"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// In v2 the answer to a prompt says only that the message is in the conversation.
// The turn ends when the agent next goes from working to idle.

type turnState struct {
	working  bool           // the agent has shown work since it was last idle
	awaiting bool           // a prompt was accepted, and no idle has followed
	reason   acp.StopReason // of the last idle that had one

	// The agent sends each prompt back as a user's message, which v1 does not. Only
	// the prompt's answer says which message that is, and it may come later.
	held      []heldMessage
	heldBytes int
	echoes    []key // of the latest prompts
}

type heldMessage struct {
	envelope
	id  acp.MessageID
	end *End // of the first idle since
}

const maxEchoes = 64

// holdEcho reports whether a user's message is, or may be, one of our prompts.
func (s *v2Session) holdEcho(e envelope, id acp.MessageID) bool {
	t := &s.turn
	switch {
	case e.SessionID != s.sink.ID():
		return false
	case slices.Contains(t.echoes, keyOf("", string(id))):
		return true
	case s.sink.Phase() != Prompting || len(t.held) == maxEntries || len(t.held) > 0 && t.heldBytes+e.size > s.cfg.MaxBytes:
		return false
	}
	e.SessionNotification = new(*e.SessionNotification)
	t.held, t.heldBytes = append(t.held, heldMessage{envelope: e, id: id}), t.heldBytes+e.size
	return true
}

func (s *v2Session) releaseHeld() {
	held := s.turn.held
	s.turn.held, s.turn.heldBytes = nil, 0
	for _, m := range held {
		s.Update(m.SessionNotification, m.size)
	}
}

// accepted returns how the turn ended, if that was before the answer.
func (s *v2Session) accepted(result []byte) End {
	t, id := &s.turn, acp.MessageID(text(result, "messageId"))
	t.echoes = append(t.echoes[max(0, len(t.echoes)+1-maxEchoes):], keyOf("", string(id)))
	if i := slices.IndexFunc(t.held, func(m heldMessage) bool { return m.id == id }); i >= 0 && t.held[i].end != nil && !t.working {
		return *t.held[i].end
	}
	t.awaiting = true
	return End{Later: true}
}

func (s *v2Session) Prompted(result []byte) (End, error) { return s.accepted(result), nil }

func (s *v2Session) Steered(result []byte, refusal *acp.Error) SteerOutcome {
	switch {
	case refusal != nil:
		return SteerFailed
	case s.accepted(result).Later:
		return Continues
	}
	return Injected
}

// state passes on only the changes that no turn accounts for: the start and the
// end of work that the agent does unasked, and the states of subagents.
func (s *v2Session) state(e envelope, raw []byte) error {
	if e.SessionID != s.sink.ID() {
		s.sink.Deliver(e.SessionNotification, e.size)
		return nil
	}
	t, was, unasked := &s.turn, s.turn.working, s.sink.Phase() == NoTurn
	switch state := acp.WorkState(text(raw, "state")); state {
	case acp.StateRunning, acp.StateRequiresAction:
		t.working = true
		s.sink.Active()
	case acp.StateIdle:
		s.idle(raw)
	case "":
		s.sink.Idle(End{Repeat: true}) // there is no telling
		return errors.New("it has no state")
	}
	if unasked && t.working != was {
		s.sink.Deliver(e.SessionNotification, e.size)
	}
	return nil
}

func (s *v2Session) idle(raw []byte) {
	t := &s.turn
	var end End
	_ = acp.Unmarshal(with(raw, "stopReason", quote(text(raw, "stopReason"))), &end.PromptResponse) // all else in it is optional
	if end.StopReason == acp.StopError {
		if end.Failure = at(raw, "error"); end.Failure == nil || isNull(end.Failure) {
			end.Failure = []byte(`{"code":-32603,"message":"the agent stopped with an error, and did not say which"}`)
		}
	}
	// A cancellation that crossed the end of a turn may still be answered.
	end.Repeat = !t.working && (end.StopReason == "" || end.StopReason == t.reason || end.StopReason == acp.StopCancelled)
	if !end.Repeat {
		for i := range t.held {
			if t.working && t.held[i].end == nil {
				t.held[i].end = &end
			}
		}
		t.working, t.awaiting, t.reason = false, false, end.StopReason
		s.messages.sweep(func(m *message) bool { m.idles++; return m.idles > maxIdles })
	}
	s.sink.Idle(end)
	s.sweepTools()
}
