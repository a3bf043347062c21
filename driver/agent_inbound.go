package driver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
	"github.com/acpdrive/acpdrive/driver/internal/updates"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// This file takes each message from the reader, and runs on it.

func (a *Agent) routeUpdate(n *acp.SessionNotification, size int) {
	if u, ok := n.Update.(*acp.UnknownUpdate); ok && u.Err != nil {
		chunks, whole := updates.SplitList(u)
		for _, chunk := range chunks {
			a.routeUpdate(&acp.SessionNotification{SessionID: n.SessionID, Update: chunk, Meta: n.Meta}, size/len(chunks)+eventSize)
		}
		if whole {
			return
		}
	}
	a.mu.Lock()
	s := a.sessions.Get(n.SessionID)
	held := s == nil && a.early.Hold(n, size, a.opts.MaxQueueBytes)
	a.mu.Unlock()
	switch {
	case s != nil:
		s.dialect.Update(n, size) // which calls passUpdate
	case !held:
		a.warnIfUndecoded(nil, n.Update)
		a.logStray(n.SessionID)
	}
}

// passUpdate gives a session an update that is in the terms of v1.
func (a *Agent) passUpdate(s *Session, n *acp.SessionNotification, size int) {
	if child, ok := n.Update.(*acp.SubagentUpdate); ok && a.opts.Features.Subagents {
		sessionSink{s}.Adopt(child.SessionID)
	}
	a.warnIfUndecoded(s, n.Update)
	if s != a.toWake {
		a.wake()
		a.toWake = s
	}
	s.deliver(n, size)
	s.noteSettings(n)
}

// justClosed is true of a session whose last messages may cross its closing.
func (a *Agent) justClosed(id acp.SessionID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sessions.JustRemoved(id)
}

func (a *Agent) logStray(id acp.SessionID) {
	if a.justClosed(id) {
		a.log.Debug("skipped an update for a closed session", "session", string(id))
		return
	}
	a.lostUpdates.Add(1)
	a.warn(nil, WarningUnknownSession, "skipped an update for a session that is not open", string(id))
}

const undecodedUpdate = "an update could not be decoded"

func (a *Agent) warnIfUndecoded(s *Session, update acp.Update) {
	u, ok := update.(*acp.UnknownUpdate)
	if !ok || u.Err == nil {
		return
	}
	switch u.Kind {
	case "", acp.KindAgentMessageChunk, acp.KindToolCall, acp.KindToolCallUpdate:
		a.lostUpdates.Add(1)
	}
	a.warn(s, WarningUndecoded, undecodedUpdate, fmt.Sprintf("%s: %v", cmp.Or(u.Kind, "no kind"), u.Err))
}

// wake tells a session's consumers of a run of updates. Waking a goroutine
// costs more than decoding an update, so it is not done for each.
func (a *Agent) wake() {
	if s := a.toWake; s != nil {
		a.toWake = nil
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hook.Start()
		if s.turn != nil {
			s.turn.arrived.Broadcast()
		}
	}
}

// isClientRequest is true of the methods of ACP that routeRequest serves.
func isClientRequest(method string) bool {
	switch method {
	case acp.MethodSessionRequestPermission, acp.MethodElicitationCreate, acp.MethodFSReadTextFile, acp.MethodFSWriteTextFile,
		acp.MethodTerminalCreate, acp.MethodTerminalOutput, acp.MethodTerminalWaitForExit, acp.MethodTerminalKill, acp.MethodTerminalRelease:
		return true
	}
	return false
}

// routeRequest is the one table of the requests that an agent can make.
func (a *Agent) routeRequest(r *rpc.Request, params []byte) {
	files, terminals := a.opts.Files != nil, a.opts.Terminals != nil
	switch r.Method {
	case acp.MethodSessionRequestPermission:
		a.servePermission(r, params)
	case acp.MethodElicitationCreate:
		a.serveElicitation(r, params)
	case acp.MethodFSReadTextFile:
		serveIf(files, r, params, a.serveRead)
	case acp.MethodFSWriteTextFile:
		if offered(files, r) {
			a.serveWrite(r, params)
		}
	case acp.MethodTerminalCreate:
		serveIf(terminals, r, params, a.serveCreateTerminal)
	case acp.MethodTerminalOutput, acp.MethodTerminalWaitForExit, acp.MethodTerminalKill, acp.MethodTerminalRelease:
		serveIf(terminals, r, params, a.serveTerminal)
	case acp.MethodCancelRequest, acp.MethodElicitationComplete:
		a.routeNotification(r.Method, params)
		r.Acknowledge()
	default:
		a.serveVendor(r, params)
	}
}

var errNotOffered = &acp.Error{Code: acp.CodeMethodNotFound, Message: "method not found: the client did not offer it"}

// offered returns on, and answers the request itself if that is false.
func offered(on bool, r *rpc.Request) bool {
	if !on {
		r.Reply(nil, errNotOffered)
	}
	return on
}

func serveIf[T any](on bool, r *rpc.Request, params []byte, serve func(*rpc.Request, *T)) {
	if offered(on, r) {
		if asked, ok := decodeParams[T](r, params); ok {
			serve(r, asked)
		}
	}
}

// decodeParams answers the request itself if its parameters are wrong.
func decodeParams[T any](r *rpc.Request, params []byte) (*T, bool) {
	into := new(T)
	if err := acp.Unmarshal(params, into); err != nil {
		r.Reply(nil, invalidParams(err.Error()))
		return nil, false
	}
	r.Holds(memsize.Of(into))
	return into, true
}

func invalidParams(why string) *acp.Error {
	return &acp.Error{Code: acp.CodeInvalidParams, Message: why}
}

func (a *Agent) routeNotification(method string, params []byte) {
	switch {
	case method == acp.MethodCancelRequest:
		var n acp.CancelRequestNotification
		if err := acp.Unmarshal(params, &n); err != nil {
			a.warn(nil, WarningUndecoded, "a cancellation could not be decoded", err.Error())
		} else {
			a.requests.Cancel(string(n.RequestID))
		}
	case method == acp.MethodElicitationComplete:
		a.elicitationComplete(params)
	case a.opts.OnNotification != nil:
		m := a.vendorMessage(method, params)
		a.enqueue(eventSize+len(params), func() { a.opts.OnNotification(m) })
	case isClientRequest(method):
		a.warn(nil, WarningMalformed, "skipped a request that has no id", method)
	default:
		if strings.HasPrefix(strings.ToLower(method), "session") {
			a.lostUpdates.Add(1)
		}
		a.warnOfMethod("skipped a notification with an unknown method", method)
	}
}

// warnOfMethod is for a method that no hook takes. ACP lets a client ignore
// extensions, whose names start with an underscore.
func (a *Agent) warnOfMethod(message, method string) {
	const codexStatus = "auth/status_update" // an extension, though not named as one
	if !strings.HasPrefix(method, "_") && method != codexStatus {
		a.warn(nil, WarningUnknownMethod, message, method)
	}
}

// declineStray answers a question from a session that is not open.
func (a *Agent) declineStray(r *rpc.Request, id acp.SessionID) {
	if !a.justClosed(id) {
		a.warn(nil, WarningUnknownSession, "declined a question from a session that is not open", fmt.Sprintf("%s from %s", r.Method, id))
	}
	r.Decline()
}
