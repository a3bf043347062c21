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

// This file tells package rpc, which knows only JSON-RPC, how ACP v1 is spoken.

// attach starts reading from the link.
func (a *Agent) attach() {
	cfg := rpc.Config{
		Stream:       a.link.stream(),
		Updates:      updates.NewDecoder(a.routeUpdate),
		Pause:        a.wake,
		Request:      a.routeRequest,
		Notification: a.routeNotification,
		EncodeAnswer: a.encodeAnswer,
		DecodeError:  a.decodeError,
		Skipped:      a.logSkipped,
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

func (a *Agent) encodeAnswer(_ *rpc.Request, result any, err error) (payload []byte, failed bool) {
	if err == nil {
		if payload, err = acp.Marshal(result); err == nil {
			return payload, false
		}
	}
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
