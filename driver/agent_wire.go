package driver

import (
	"context"
	"errors"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/updates"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/internal/transcript"
)

// This file tells package rpc, which knows only JSON-RPC, how ACP is spoken.

// attach starts reading from the link.
func (a *Agent) attach() {
	a.decoder = updates.NewDecoder(a.routeUpdate)
	cfg := rpc.Config{
		Stream:       a.link.stream(),
		Updates:      a.decoder,
		Pause:        a.wake,
		Request:      a.routeRequest,
		Notification: a.routeNotification,
		EncodeAnswer: a.encodeAnswer,
		DecodeError:  a.decodeError,
		Fault:        a.warnOfFault,
		Serves:       func(method string) bool { return isClientRequest(method) || strings.HasPrefix(method, "_") },
		ResultKey:    func(method string) string { return a.agreed.Load().ResultKey(method) },
		Grace:        a.opts.CancelGrace,
		Owed:         a.owesAnswer,
		Explain:      a.explain,
		Failed:       func(cause error) { a.fail(cause); a.requests.Close() },
		Logger:       a.log,
	}
	if a.record != nil {
		cfg.Tap = func(outbound bool, frame []byte) {
			if outbound {
				a.record.Record(transcript.Client, frame)
			} else {
				a.record.Record(transcript.Agent, frame)
			}
		}
	}
	a.rpc = rpc.New(a.link.conn, cfg)
	a.rpc.Start()
}

func (a *Agent) owesAnswer() bool {
	for r := range a.requests.All() {
		if r.Owed() {
			return true
		}
	}
	return false
}

func (a *Agent) warnOfFault(fault rpc.Fault, why string, text []byte) {
	if fault == rpc.Noise && a.showLogin(text) {
		return
	}
	if fault != rpc.Repaired && fault != rpc.StrayAnswer && a.agreed.Load().MayEndTurn(text) {
		a.rpc.Doubt(nil, errors.New("an update that could not be read"))
	}
	switch fault {
	case rpc.Noise:
		a.warn(nil, WarningNoise, "skipped output that is not a message", string(text[:min(len(text), maxRedactedBytes)]))
	case rpc.Quotation:
		a.warnQuoting(nil, WarningNoise, "skipped output that is not a message", why, text)
	case rpc.Malformed:
		a.lostUpdates.Add(1)
		a.warnQuoting(nil, WarningMalformed, "skipped a malformed message", why, text)
	case rpc.Repaired:
		a.warnQuoting(nil, WarningMalformed, "took a number in a message as null", why, text)
	case rpc.BadUpdate:
		a.lostUpdates.Add(1)
		a.warn(nil, WarningUndecoded, undecodedUpdate, why)
	case rpc.StrayAnswer:
		a.warnQuoting(nil, WarningUnknownID, "skipped an answer with an unknown id", why, text)
	}
}

// A knownRefusal is an error that the caller needs no warning of: its own hook
// returned it, or it has been warned already.
type knownRefusal struct{ error }

func (e knownRefusal) Unwrap() error { return e.error }

func known(err error) error {
	if err == nil {
		return nil
	}
	return knownRefusal{err}
}

func (a *Agent) warnOfRefusal(r *rpc.Request, err error) {
	_, told := errors.AsType[knownRefusal](err)
	malformed, _ := errors.AsType[*rpc.MalformedError](err)
	switch reply := wireError(err); {
	case told, malformed != nil, reply.Code == acp.CodeRequestCancelled:
	case reply.Code == acp.CodeResourceNotFound && r.Method == acp.MethodFSReadTextFile: // agents look before they write
	default:
		a.warn(nil, WarningRefused, "refused a request of the agent", r.Method+": "+reply.Message)
	}
}

func (a *Agent) encodeAnswer(r *rpc.Request, result any, err error) (payload []byte, failed bool) {
	if err == nil {
		if payload, err = acp.Marshal(result); err == nil {
			return payload, false
		}
	}
	a.warnOfRefusal(r, err)
	if payload, err = acp.Marshal(wireError(err)); err != nil { // its Data is not JSON
		payload, _ = acp.Marshal(wireError(err))
	}
	return payload, true
}

// wireError returns the error that a request is answered with for err.
func wireError(err error) *acp.Error {
	if coded, ok := errors.AsType[*acp.Error](err); ok {
		return coded
	}
	if malformed, ok := errors.AsType[*rpc.MalformedError](err); ok {
		return &acp.Error{Code: acp.ErrorCode(malformed.Code), Message: malformed.Why}
	}
	if errors.Is(err, context.Canceled) {
		return acp.ErrRequestCancelled
	}
	return &acp.Error{Code: acp.CodeInternal, Message: err.Error()}
}

// decodeError makes an error of any shape into an *acp.Error.
func (a *Agent) decodeError(member []byte) error {
	reply := new(acp.Error)
	if acp.Unmarshal(member, reply) != nil {
		*reply = acp.Error{Code: acp.CodeInternal, Message: strings.ToValidUTF8(string(member[:min(len(member), 4<<10)]), "\uFFFD")}
	}
	a.redactReply(reply)
	return reply
}
