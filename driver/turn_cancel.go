package driver

import (
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

// Cancel asks the agent to stop the turn, and returns at once. Open and later
// requests for permission are answered "cancelled", and their policies' contexts
// end. The session stays busy until the agent answers or [Options.CancelGrace]
// runs out. Only the first call does anything.
func (t *Turn) Cancel() { t.cancel(nil) }

// Cancel cancels the session's turn, if it has one, as [Turn.Cancel] does.
func (s *Session) Cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.turn.cancelLocked(nil)
	}
}

// CancelSubagent asks the agent to stop one of the session's subagents. It fails
// with [ErrUnsupported] unless [Subagent.CanCancel] is set.
func (s *Session) CancelSubagent(id acp.SessionID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if !s.state.Subagents[id].CanCancel {
		return unsupported(fmt.Sprintf("cancelling subagent %q", id))
	}
	s.sendCancel(id)
	for r, p := range s.agent.requests.All() {
		if p.session == s && p.asker == id {
			r.Cancel()
		}
	}
	return nil
}

func (t *Turn) cancel(cause error) {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	t.cancelLocked(cause)
}

func (t *Turn) cancelLocked(cause error) {
	s := t.session
	switch {
	case t.phase == finished || !t.cancelled.IsZero():
		return
	case t.phase == settling && !t.failed: // the agent had already ended it
		t.finish(nil)
		return
	}
	t.cancelled, t.cause = time.Now(), cause
	if t.phase != running {
		t.finish(nil)
		return
	}
	s.cancelled = true
	s.sendCancel(s.id)
	s.cancelRequests(endsWithTurn)
	s.tools.CancelOpen()
	t.checkTimeouts(t.cancelled)
}

func (s *Session) sendCancel(id acp.SessionID) {
	params, _ := acp.Marshal(&acp.CancelNotification{SessionID: id})
	s.agent.rpc.Notify(acp.MethodSessionCancel, params)
}
