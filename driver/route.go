package driver

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// The functions in this file run on the reader.

func (a *Agent) session(id acp.SessionID) *Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sessions[id]
}

func (a *Agent) routeUpdate(n *acp.SessionNotification, size int) {
	a.mu.Lock()
	s := a.sessions[n.SessionID]
	held := s == nil && a.early.hold(n, size, a.opts.MaxQueueBytes)
	if child, ok := n.Update.(*acp.SubagentUpdate); ok && s != nil {
		a.adopt(s, child.SessionID)
	}
	a.mu.Unlock()
	switch {
	case s != nil:
		if s != a.unwoken {
			a.wake()
			a.unwoken = s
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
	expected := slices.Contains(a.departed, id)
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
	if s := a.unwoken; s != nil {
		a.unwoken = nil
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hook.start()
		if s.turn != nil {
			s.turn.arrived.Broadcast()
		}
	}
}

// maxSubagents bounds the child sessions of one session.
const maxSubagents = 4096

// adopt routes a subagent's traffic to the session that it descends from.
func (a *Agent) adopt(s *Session, child acp.SessionID) {
	if a.opts.Features.Subagents && a.sessions[child] == nil && len(s.children) < maxSubagents && len(child) <= maxIDLength {
		a.sessions[child] = s
		s.children = append(s.children, child)
	}
}

func (a *Agent) routeRequest(r *rpc.Request, params []byte) {
	switch r.Method {
	case acp.MethodSessionRequestPermission:
		a.servePermission(r, params)
	case acp.MethodElicitationCreate:
		a.serveElicitation(r, params)
	case acp.MethodFSReadTextFile, acp.MethodFSWriteTextFile, acp.MethodTerminalCreate, acp.MethodTerminalOutput,
		acp.MethodTerminalWaitForExit, acp.MethodTerminalKill, acp.MethodTerminalRelease:
		if !a.serveHosted(r, params) {
			r.Reply(nil, acp.ErrMethodNotFound)
		}
	default:
		a.serveVendor(r, params)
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
	case method == acp.MethodElicitationComplete:
		a.elicitationComplete(params)
	case a.opts.OnNotification != nil:
		m := a.vendorMessage(method, params)
		a.enqueue(eventSize+len(params), func() { a.opts.OnNotification(m) })
	}
}

// worthLogging is true of a thing's first hundred times, and then ever more
// rarely.
func worthLogging(n int64) bool { return n <= 100 || bits.OnesCount64(uint64(n)) == 1 }

func (a *Agent) logSkipped(why string, text []byte) {
	n := a.skipped.Add(1)
	if a.log == silent || !worthLogging(n) {
		return
	}
	// Redact before the short cut, which could otherwise split a secret.
	quoted := a.redact(string(text[:min(len(text), 16<<10)]))
	quoted = strings.ToValidUTF8(quoted[:min(len(quoted), 200)], "\uFFFD")
	a.log.Warn("skipped output of the agent", "why", a.redact(why), "text", quoted, "count", n)
}
