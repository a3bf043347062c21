package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A VendorMessage is a request or notification that is not part of ACP.
type VendorMessage struct {
	Agent *Agent
	// Session is the open session that Params names as its sessionId, or nil.
	Session *Session
	Method  string
	Params  json.RawMessage
}

// Call makes any request, such as a vendor's, and decodes the answer into
// result as encoding/json would. Either of params and result may be nil. If
// ctx ends first, the agent is asked to cancel the request.
func (a *Agent) Call(ctx context.Context, method string, params, result any) error {
	var raw []byte
	err := a.call(ctx, method, params, func(data []byte) error {
		raw = bytes.Clone(data) // result may have a decoder, which is not for the reader to run
		return nil
	})
	if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(raw, result); err != nil {
		return fmt.Errorf("%s: decode the result: %w", method, err)
	}
	return nil
}

// Notify sends any notification, and waits until it is written. If ctx ends
// during that wait, the notification still goes when the agent reads again.
func (a *Agent) Notify(ctx context.Context, method string, params any) error {
	var data []byte
	err := both(a.Err(), ctx.Err())
	if err == nil && params != nil {
		data, err = acp.Marshal(params)
	}
	if err == nil {
		a.rpc.Notify(method, data)
		err = a.rpc.Flush(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

func (a *Agent) vendorMessage(method string, params []byte) VendorMessage {
	var about struct {
		SessionID acp.SessionID `json:"sessionId"`
	}
	_ = json.Unmarshal(params, &about) // params of any other shape name no session
	return VendorMessage{Agent: a, Session: a.session(about.SessionID), Method: method, Params: bytes.Clone(params)}
}

func (a *Agent) serveVendor(r *rpc.Request, params []byte) {
	if a.opts.OnRequest == nil {
		a.warnOfMethod("refused a request with an unknown method", r.Method)
		r.Reply(nil, known(acp.ErrMethodNotFound))
		return
	}
	m := a.vendorMessage(r.Method, params)
	handle := func(ctx context.Context) (any, error) {
		result, err := a.opts.OnRequest(ctx, m)
		if len(result) == 0 {
			result = json.RawMessage("{}")
		}
		return result, known(err)
	}
	if m.Session == nil {
		a.serveSessionless(r, handle)
	} else {
		m.Session.serve(r, pendingRequest{life: endsWithSession}, handle)
	}
}
