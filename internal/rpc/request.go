package rpc

import (
	"context"
	"sync/atomic"
)

// A Request is a call from the peer. It is answered once, by whoever is first.
type Request struct {
	Method string
	// Fallback, if set before [Requests.Serve], is the result that Cancel answers with
	// at once, without waiting for the handler.
	Fallback any

	conn     *Conn
	id       string // as the peer spelled it
	size     int
	cancel   context.CancelFunc
	answered atomic.Bool
	blocked  atomic.Bool // ReplyLarge waits for the peer to read
}

// Reply answers with result, or with err if that is not nil. It reports
// whether this was the first answer.
func (r *Request) Reply(result any, err error) bool {
	_, first := r.reply(result, err, false)
	return first
}

// Decline answers a request that is not going to be served as cancelled.
func (r *Request) Decline() {
	if r.Fallback != nil {
		r.Reply(r.Fallback, nil)
	} else {
		r.Reply(nil, context.Canceled)
	}
}

// Acknowledge answers a notification that the peer sent as a request.
func (r *Request) Acknowledge() {
	if r.id != "null" {
		r.Reply(struct{}{}, nil)
	}
}

// maxLargeAnswers is how many large answers a peer can make us hold at once.
const maxLargeAnswers = 4

// ReplyLarge answers with what build returns, unless that is an error. It holds
// a semaphore slot from the call of build until the answer is written.
func (r *Request) ReplyLarge(ctx context.Context, build func() (any, error)) error {
	r.blocked.Store(true)
	select {
	case r.conn.large <- struct{}{}:
		defer func() { <-r.conn.large }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.blocked.Store(false)
	result, err := build()
	if err == nil {
		queued, _ := r.reply(result, nil, true)
		_ = r.conn.await(context.Background(), queued) // ends with the connection
	}
	return err
}

// Owed reports whether the peer is waiting for us. It is not once the request
// is answered, or while the answer waits for the peer to read earlier ones.
func (r *Request) Owed() bool { return !r.answered.Load() && !r.blocked.Load() }

func (r *Request) reply(result any, err error, holdsSlot bool) (queued *frame, first bool) {
	if !r.answered.CompareAndSwap(false, true) {
		return nil, false
	}
	r.conn.active()
	key := `,"result":`
	payload, failed := r.conn.cfg.EncodeAnswer(r, result, err)
	if failed {
		key = `,"error":`
	}
	b := append(make([]byte, 0, 40+len(r.id)+len(payload)), `{"jsonrpc":"2.0","id":`...)
	b = append(append(append(b, r.id...), key...), payload...)
	charge := uncharged
	if !holdsSlot {
		charge = len(r.id) + min(len(payload), maxCharge) + overhead // the id's size is the peer's choice
	}
	return r.conn.send(append(b, '}'), charge), true
}

// Cancel ends the context of a request that is being served.
func (r *Request) Cancel() {
	if r.Fallback != nil {
		r.Reply(r.Fallback, nil)
	}
	r.cancel()
}
