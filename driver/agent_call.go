package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
)

// call makes a request, and once more after authenticating if the agent asks
// for that. onResult may be nil; it runs on the reader, in wire order.
func (a *Agent) call(ctx context.Context, method string, params any, onResult func([]byte) error) error {
	logins := a.auth.logins.Load()
	err := a.callOnce(ctx, method, params, onResult)
	if wantsAuth(ctx, err) && a.opts.AuthMethod != "" {
		if err := a.login(ctx, logins); err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		err = a.callOnce(ctx, method, params, onResult)
	}
	if wantsAuth(ctx, err) {
		return a.authError(err)
	}
	return err
}

// refused reports whether err is this agent's answer. An *acp.Error that is the
// cause of ctx's end does not count: it may be another agent's.
func refused(ctx context.Context, err error) bool {
	reply, ok := errors.AsType[*acp.Error](err)
	cause, _ := errors.AsType[*acp.Error](context.Cause(ctx))
	return ok && reply != cause
}

func wantsAuth(ctx context.Context, err error) bool {
	return refused(ctx, err) && errors.Is(err, acp.ErrAuthRequired)
}

func (a *Agent) callOnce(ctx context.Context, method string, params any, onResult func([]byte) error) error {
	var data []byte
	err := a.Err()
	if err == nil && params != nil {
		data, err = acp.Marshal(params)
	}
	wire, wireMethod := a.agreed.Load(), method
	if err == nil {
		wireMethod, data, err = wire.Request(method, data)
	}
	if err == nil {
		err = a.rpc.Call(ctx, wireMethod, data, func(result []byte) error {
			if onResult == nil {
				return nil
			}
			return onResult(wire.Result(method, result))
		}, a.closeIfLate(method, params))
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ctx.Err()):
		err = contextError(ctx)
	}
	return fmt.Errorf("%s: %w", method, err)
}

func decode[T any](result []byte, into *T) error { return undecodable(acp.Unmarshal(result, into)) }

// undecodable takes the error, if any, of decoding an answer.
func undecodable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrProtocol, err)
}

// meta returns the _meta of a request: the hook's, overlaid with the caller's.
func (a *Agent) meta(ctx context.Context, r MetaRequest, own json.RawMessage) json.RawMessage {
	if a.opts.Meta == nil {
		return own
	}
	r.Agent = a
	merged := map[string]json.RawMessage{}
	for _, object := range []json.RawMessage{a.opts.Meta(ctx, r), own} {
		if len(object) > 0 && json.Unmarshal(object, &merged) != nil {
			a.log.Warn("dropped a _meta that is not a JSON object", "method", r.Method)
		}
	}
	if len(merged) == 0 {
		return nil
	}
	data, _ := json.Marshal(merged) // every value was just decoded
	return data
}
