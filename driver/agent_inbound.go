package driver

import (
	"math/bits"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// This file takes each message from the reader, and runs on it.

func (a *Agent) routeUpdate(n *acp.SessionNotification, size int) {
	a.mu.Lock()
	s := a.sessions.Get(n.SessionID)
	held := s == nil && a.early.Hold(n, size, a.opts.MaxQueueBytes)
	if child, ok := n.Update.(*acp.SubagentUpdate); ok && s != nil && a.opts.Features.Subagents {
		a.sessions.Adopt(s.id, child.SessionID)
	}
	a.mu.Unlock()
	switch {
	case s != nil:
		if s != a.toWake {
			a.wake()
			a.toWake = s
		}
		s.deliver(n, size)
	case !held:
		a.logStray(n.SessionID)
	}
}

// logStray does not warn of a session that has just been closed, whose last
// updates may well cross the closing.
func (a *Agent) logStray(id acp.SessionID) {
	a.mu.Lock()
	expected := a.sessions.JustRemoved(id)
	a.mu.Unlock()
	if expected {
		a.log.Debug("skipped an update for a closed session", "session", string(id))
	} else {
		a.logSkipped("an update for a session that is not open", []byte(id))
	}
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

// offered returns on, and answers the request itself if that is false.
func offered(on bool, r *rpc.Request) bool {
	if !on {
		r.Reply(nil, acp.ErrMethodNotFound)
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
	return into, true
}

func invalidParams(why string) *acp.Error {
	return &acp.Error{Code: acp.CodeInvalidParams, Message: why}
}

func (a *Agent) routeNotification(method string, params []byte) {
	switch {
	case method == acp.MethodCancelRequest:
		var n acp.CancelRequestNotification
		if acp.Unmarshal(params, &n) == nil {
			a.requests.Cancel(string(n.RequestID))
		}
	case method == acp.MethodElicitationComplete:
		a.elicitationComplete(params)
	case a.opts.OnNotification != nil:
		m := a.vendorMessage(method, params)
		a.enqueue(eventSize+len(params), func() { a.opts.OnNotification(m) })
	}
}

// worthLogging reports whether to log the nth occurrence of something: the first
// hundred, and then the powers of two.
func worthLogging(n int64) bool { return n <= 100 || bits.OnesCount64(uint64(n)) == 1 }

func (a *Agent) logSkipped(why string, text []byte) {
	n := a.skipped.Add(1)
	if a.log == silent || !worthLogging(n) {
		return
	}
	// Redact before the short cut, which could otherwise split a secret.
	quoted := a.secrets.Text(string(text[:min(len(text), 16<<10)]))
	quoted = strings.ToValidUTF8(quoted[:min(len(quoted), 200)], "\uFFFD")
	a.log.Warn("skipped output of the agent", "why", a.secrets.Text(why), "text", quoted, "count", n)
}
