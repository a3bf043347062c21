package dialect

import "github.com/acpdrive/acpdrive/acp"

// An agent of v1 sends some updates only to a client that has asked for them. One
// of v2 always does.

// deliver passes on an update in a form that the caller is prepared for.
func (s *v2Session) deliver(n *acp.SessionNotification, size int) {
	if child, ok := n.Update.(*acp.SubagentUpdate); ok {
		s.sink.Adopt(child.SessionID)
	}
	if u := s.expected(n); u != n.Update {
		n = &acp.SessionNotification{SessionID: n.SessionID, Update: u, Meta: n.Meta}
	}
	s.sink.Deliver(n, size)
}

// expected returns n's update, or what stands for it if the caller did not ask for it.
func (s *v2Session) expected(n *acp.SessionNotification) acp.Update {
	asked := s.cfg.Subagents || n.SessionID == s.sink.ID()
	switch u := n.Update.(type) {
	case *acp.AgentMessageChunk:
		if !asked { // it would be taken for the reply
			return (*acp.AgentThoughtChunk)(u)
		}
	case *acp.UserMessageChunk:
		if !asked {
			return (*acp.AgentThoughtChunk)(u)
		}
	case *acp.AgentThoughtChunk, *acp.ToolCall, *acp.ToolCallUpdate, *acp.UnknownUpdate:
		return u // policies must know a subagent's calls
	case *acp.SubagentUpdate, *acp.SessionMessage, *acp.SessionMessageChunk:
		asked = s.cfg.Subagents
	case *acp.Notice:
		asked = asked && s.cfg.Notices
	case *acp.CompactionUpdate, *acp.CompactionSummaryChunk:
		asked = asked && s.cfg.Compaction
	case *acp.PlanUpdate, *acp.PlanRemoved:
		asked = asked && s.cfg.Plans
	}
	if asked {
		return n.Update
	}
	raw, err := acp.Marshal(n.Update)
	return &acp.UnknownUpdate{Kind: n.Update.UpdateKind(), Raw: raw, Err: err}
}
