package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
	"github.com/acpdrive/acpdrive/driver/internal/hooks"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A PermissionRequest is the agent's question whether it may run a tool.
type PermissionRequest struct {
	Session *Session
	// SessionID is the session's own id, or that of the subagent that asks.
	SessionID acp.SessionID
	// ToolCall is all that is known of the call, from the request and from
	// earlier updates. It is the agent's own account. ACP v2 may ask about
	// something other than a call. ToolCall then describes it, with no id and no kind.
	ToolCall ToolCall
	// Title and Description are the question's own words. Only ACP v2 has them.
	Title, Description string
	// Options are the answers that the agent offers. Go by their Kind: ids
	// and order differ between agents.
	Options []acp.PermissionOption
	Meta    json.RawMessage
	// Cursor is that of the question's entry, if the session can be watched. A
	// watcher can name the question by it.
	Cursor Cursor
}

// A Decision answers a [PermissionRequest]. The zero value has no opinion: it
// leaves the question to the next policy, and refuses if there is none.
//
// If the agent does not offer the kind that was decided on:
//   - AllowAlways narrows to AllowOnce, but AllowOnce never widens to AllowAlways;
//   - a refusal takes the other kind of refusal;
//   - if there is still no match, the answer is a refusal or "cancelled".
type Decision struct {
	Kind acp.PermissionOptionKind
	// OptionID, if set, picks among several options of that kind.
	OptionID acp.PermissionOptionID
}

// Allow returns the decision to allow this once.
func Allow() Decision { return Decision{Kind: acp.AllowOnce} }

// Reject returns the decision to refuse this once.
func Reject() Decision { return Decision{Kind: acp.RejectOnce} }

// Choose returns the decision for one of the request's options.
func Choose(option acp.PermissionOption) Decision {
	return Decision{Kind: option.Kind, OptionID: option.OptionID}
}

// Allows reports whether the decision lets the tool run.
func (d Decision) Allows() bool { return d.Kind == acp.AllowOnce || d.Kind == acp.AllowAlways }

// pick returns the option that carries out the decision, or nil for none.
func (d Decision) pick(options []acp.PermissionOption) *acp.PermissionOption {
	// Only the id is sent, so an id that two kinds of option share is unsafe.
	find := func(wanted func(acp.PermissionOption) bool) int {
		return slices.IndexFunc(options, func(o acp.PermissionOption) bool {
			return wanted(o) && !slices.ContainsFunc(options, func(other acp.PermissionOption) bool {
				return other.OptionID == o.OptionID && other.Kind != o.Kind
			})
		})
	}
	if i := find(func(o acp.PermissionOption) bool { return d.Kind != "" && Choose(o) == d }); i >= 0 {
		return &options[i]
	}
	kinds := []acp.PermissionOptionKind{acp.AllowAlways, acp.AllowOnce, acp.RejectOnce, acp.RejectAlways}
	switch d.Kind {
	case acp.AllowAlways:
		kinds = kinds[:3]
	case acp.AllowOnce:
		kinds = kinds[1:3] // a lasting refusal would be far from what was meant
	case acp.RejectAlways:
		kinds = []acp.PermissionOptionKind{acp.RejectAlways, acp.RejectOnce}
	default:
		kinds = kinds[2:]
	}
	for _, kind := range kinds {
		if i := find(func(o acp.PermissionOption) bool { return o.Kind == kind }); i >= 0 {
			return &options[i]
		}
	}
	return nil
}

var permissionCancelled = &acp.RequestPermissionResponse{Outcome: acp.RequestPermissionOutcome{Outcome: acp.OutcomeCancelled}}

// maxOptions keeps the choice among a request's options cheap.
const maxOptions = 256

func (a *Agent) servePermission(r *rpc.Request, params []byte) {
	asked, err := a.agreed.Load().Question(params)
	if err != nil {
		r.Reply(nil, invalidParams(err.Error()))
		return
	}
	r.Holds(memsize.Of(asked))
	r.Fallback = permissionCancelled
	s := a.session(asked.SessionID)
	if s == nil {
		a.declineStray(r, asked.SessionID)
		return
	}
	if len(asked.Options) > maxOptions {
		a.warn(s, WarningRefused, "declined a request for permission", fmt.Sprintf("it has over %d options", maxOptions))
		r.Decline()
		return
	}
	s.dialect.Asked(asked)
	s.mu.Lock()
	defer s.mu.Unlock()
	call, size, incomplete := s.callInQuestion(asked)
	question := PermissionRequest{
		Session: s, SessionID: asked.SessionID, Title: asked.Title, Description: asked.Description,
		ToolCall: *call, Options: asked.Options, Meta: asked.Meta,
	}
	question.Cursor = s.sequence.asked(r, question)
	defer s.sequence.noteCancelled() // it may be declined at once
	event := Event{Kind: EventPermission, Session: s, SessionID: asked.SessionID, Turn: s.turn, ToolCall: &question.ToolCall}
	if s.declining() {
		a.emitSized(event, size)
	}
	s.serveLocked(r, pendingRequest{life: endsWithTurn, asker: asked.SessionID}, func(ctx context.Context) (result any, _ error) {
		defer event.Turn.pauseTimeout(ctx)()
		defer s.sequence.awaitCancel(ctx, s)()
		began, returned := time.Now(), false
		var decision Decision
		defer func() {
			if !returned {
				event.Err = hooks.Recovered(recover())
			}
			if event.Err != nil {
				decision = Reject()
				if !hooks.LogPanic(a.log, event.Err) && ctx.Err() == nil {
					a.log.Warn("a permission policy failed, so the tool was refused", "error", event.Err)
				}
			}
			event.Duration, result = time.Since(began), permissionCancelled
			s.answerPermission(r, decision.pick(question.Options), event, size)
		}()
		if incomplete {
			a.warn(s, WarningRefused, "refused a request for permission without asking the policy", "part of the tool call was dropped for its size: "+string(question.ToolCall.ToolCallID))
		} else {
			decision, event.Err = s.cfg.Permission.decide(ctx, question)
		}
		returned = true
		return nil, nil // the deferred function answers
	})
}

// callInQuestion returns what a question is about. It is valid while mu is held.
func (s *Session) callInQuestion(asked *dialect.Question) (call *ToolCall, size int, incomplete bool) {
	if asked.NoCall {
		call = &ToolCall{ToolCall: acp.ToolCall{Status: acp.ToolPending}, Command: asked.Command}
		call.Apply(&asked.ToolCall)
		return call, memsize.Of(call), false
	}
	call, size = s.trackTool(tools.Message{Session: asked.SessionID, Source: tools.Question, Fields: &asked.ToolCall})
	return call, size, s.tools.Incomplete()
}

// answerPermission holds the lock that cancelling takes, so no consent can follow
// session/cancel on the wire. With a nil option it only reports the event.
func (s *Session) answerPermission(r *rpc.Request, option *acp.PermissionOption, event Event, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if option != nil && r.Reply(&acp.RequestPermissionResponse{Outcome: acp.RequestPermissionOutcome{Outcome: acp.OutcomeSelected, OptionID: option.OptionID}}, nil) {
		event.Option = option
	}
	s.sequence.answered(r, event.Option)
	s.agent.emitSized(event, size)
}
