package dialect

import (
	"cmp"
	"errors"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A v2Session has a part for each thing that v2 patches and v1 states whole.
type v2Session struct {
	sink Sink
	cfg  Config

	turn        turnState
	messages    table[message]
	last        lastMessage
	calls       table[call]
	terminals   table[terminal]
	toolBytes   int  // that calls and terminals hold
	lostCall    bool // an open call has been forgotten
	compactions table[acp.CompactionStatus]
	plan        acp.PlanID // the one that was last given as the session's only plan
}

// maxStatus bounds the status that is kept of a compaction. It is one word.
const maxStatus = 64

// inV1 names the kinds whose loss the driver must know for what it is.
var inV1 = map[acp.UpdateKind]acp.UpdateKind{kindAgentMessage: acp.KindAgentMessageChunk, kindToolContent: acp.KindToolCallUpdate}

// An envelope is what the updates that one notification becomes have in common.
type envelope struct {
	*acp.SessionNotification
	size int
}

func (s *v2Session) emit(e envelope, u acp.Update) {
	s.deliver(&acp.SessionNotification{SessionID: e.SessionID, Update: u, Meta: e.Meta}, e.size)
}

// emitJSON delivers an update of v1. One that cannot be decoded has its Err set.
func (s *v2Session) emitJSON(e envelope, update []byte) {
	u, _ := acp.UnmarshalUpdate(update) // it is JSON
	s.emit(e, u)
}

func (s *v2Session) Opened(result []byte) {
	if commands := at(result, "availableCommands"); isList(commands) {
		update := builder(nil).add("sessionUpdate", quote(string(acp.KindAvailableCommandsUpdate))).add("availableCommands", commands).done()
		s.emitJSON(envelope{&acp.SessionNotification{SessionID: s.sink.ID()}, len(update)}, update)
	}
}

func (s *v2Session) Update(n *acp.SessionNotification, size int) {
	e := envelope{n, size}
	if len(s.turn.held) > 0 && s.sink.Phase() != Prompting {
		s.releaseHeld()
	}
	switch u := n.Update.(type) {
	case *acp.AgentMessageChunk:
		s.chunk(e, u)
	case *acp.AgentThoughtChunk:
		s.chunk(e, (*acp.AgentMessageChunk)(u))
	case *acp.UserMessageChunk:
		if !s.holdEcho(e, u.MessageID) {
			s.chunk(e, (*acp.AgentMessageChunk)(u))
		}
	case *acp.PlanUpdate:
		if s.cfg.Plans || u.Plan.Type != acp.PlanItems || n.SessionID != s.sink.ID() {
			s.deliver(n, size)
			return
		}
		s.plan = u.Plan.PlanID
		s.emit(e, &acp.Plan{Entries: u.Plan.Entries, Meta: u.Meta})
	case *acp.PlanRemoved:
		if s.plan == "" || s.plan != u.PlanID || n.SessionID != s.sink.ID() {
			s.deliver(n, size)
			return
		}
		s.plan = ""
		s.emit(e, &acp.Plan{Meta: u.Meta})
	case *acp.CompactionUpdate:
		status, _ := s.compactions.get(n.SessionID, string(u.CompactionID))
		*status = acp.CompactionStatus(strings.Clone(string(u.Status[:min(len(u.Status), maxStatus)])))
		s.deliver(n, size)
	case *acp.UnknownUpdate:
		err := u.Err
		if !errors.Is(err, jsonscan.ErrTooLarge) {
			err = s.translate(e, u)
		}
		if err != nil {
			s.emit(e, &acp.UnknownUpdate{Kind: cmp.Or(inV1[u.Kind], u.Kind), Raw: u.Raw, Err: err})
		}
	default:
		s.deliver(n, size)
	}
}

// translate takes an update that v1 lacks, or has in another shape.
func (s *v2Session) translate(e envelope, u *acp.UnknownUpdate) error {
	switch u.Kind {
	case kindState:
		return s.state(e, u.Raw)
	case kindUserMessage:
		if s.holdEcho(e, acp.MessageID(text(u.Raw, "messageId"))) {
			return nil
		}
		return s.message(e, acp.KindUserMessageChunk, u.Raw)
	case kindAgentMessage:
		return s.message(e, acp.KindAgentMessageChunk, u.Raw)
	case kindAgentThought:
		return s.message(e, acp.KindAgentThoughtChunk, u.Raw)
	case acp.KindToolCallUpdate:
		return s.toolUpdate(e, u.Raw)
	case kindToolContent:
		return s.toolContent(e, u.Raw)
	case kindTerminal, kindTerminalOutput:
		return s.terminalUpdate(e, u.Raw)
	case acp.KindConfigOptionUpdate:
		before := s.sink.Mode()
		s.emitJSON(e, configOptions(u.Raw))
		if mode := s.sink.Mode(); mode != before && mode != "" && before != "" {
			s.emit(e, &acp.CurrentModeUpdate{CurrentModeID: acp.SessionModeID(mode)})
		}
	case acp.KindCompactionUpdate: // v1 requires the status
		status, _ := s.compactions.get(e.SessionID, text(u.Raw, "compactionId"))
		if *status == "" || isNull(at(u.Raw, "status")) {
			*status = acp.CompactionInProgress
		}
		s.emitJSON(e, with(u.Raw, "status", quote(string(*status))))
	case kindReplayComplete: // Claude sends none, so the answer to the resume ends a replay
	default:
		s.deliver(e.SessionNotification, e.size)
	}
	return nil
}
