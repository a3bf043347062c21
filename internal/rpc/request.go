package rpc

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/acp"
)

// Bounds on the peer's requests that are being served or answered at once.
const (
	maxRequests     = 1024
	maxRequestBytes = 256 << 20
)

// A Request is a call from the peer. It is answered once, by whoever is first.
type Request struct {
	Method string
	// Fallback, if set before Serve, is the result that Cancel answers with
	// at once, without waiting for the handler.
	Fallback any
	// SessionID is for the handler's own use.
	SessionID acp.SessionID

	conn     *Conn
	id       string // as the peer spelled it
	size     int
	cancel   context.CancelFunc
	answered atomic.Bool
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
		r.Reply(nil, acp.ErrRequestCancelled)
	}
}

// Answered reports whether a reply has been sent.
func (r *Request) Answered() bool { return r.answered.Load() }

func (r *Request) reply(result any, err error, holdsSlot bool) (queued *frame, first bool) {
	if !r.answered.CompareAndSwap(false, true) {
		return nil, false
	}
	key, payload := `,"result":`, []byte(nil)
	if err == nil {
		payload, err = acp.Marshal(result)
	}
	if err != nil {
		key = `,"error":`
		if payload, err = acp.Marshal(WireError(err)); err != nil { // its Data is not JSON
			payload, _ = acp.Marshal(WireError(err))
		}
	}
	b := append(make([]byte, 0, 40+len(r.id)+len(payload)), `{"jsonrpc":"2.0","id":`...)
	b = append(append(append(b, r.id...), key...), payload...)
	charge := uncharged
	if !holdsSlot {
		charge = len(r.id) + min(len(payload), maxCharge) + overhead // the id's size is the peer's choice
	}
	return r.conn.send(append(b, '}'), charge), true
}

// WireError returns the error that a request is answered with for err.
func WireError(err error) *acp.Error {
	if coded, ok := errors.AsType[*acp.Error](err); ok {
		return coded
	}
	if errors.Is(err, context.Canceled) {
		return acp.ErrRequestCancelled
	}
	return &acp.Error{Code: acp.CodeInternal, Message: err.Error()}
}

var (
	errTooMany  = fmt.Errorf("too many requests at once: the limit is %d, or %d MiB", maxRequests, maxRequestBytes>>20)
	errPanicked = errors.New("the client's handler panicked")
)

// Serve runs handle in a goroutine and answers with what it returns. The
// handler's context also ends on Cancel and when the connection fails. Past
// the limits, Serve answers with an error instead and returns false.
func (r *Request) Serve(ctx context.Context, handle func(context.Context) (any, error)) bool {
	ctx, r.cancel = context.WithCancel(ctx)
	if !r.conn.serving.add(r) {
		r.cancel()
		r.Reply(nil, errTooMany)
		return false
	}
	if r.conn.Err() != nil {
		r.cancel()
	}
	go func() {
		var result any
		err := errPanicked // unless handle returns
		defer func() {
			if p := recover(); p != nil {
				r.conn.cfg.Logger.Error("a hook panicked", "method", r.Method, "panic", p, "stack", string(debug.Stack()))
			}
			// Keeping the slot until the reply is written bounds what a peer
			// that does not read can make us hold.
			queued, _ := r.reply(result, err, true)
			_ = r.conn.await(context.Background(), queued)
			r.conn.serving.remove(r)
			r.cancel()
		}()
		result, err = handle(ctx)
	}()
	return true
}

// Cancel ends the context of a request that is being served.
func (r *Request) Cancel() {
	if r.Fallback != nil {
		r.Reply(r.Fallback, nil)
	}
	r.cancel()
}

// requests is the set being served. It is not keyed by id, which a peer may
// use twice.
type requests struct {
	mu    sync.Mutex
	open  map[*Request]struct{}
	bytes int
}

func (s *requests) add(r *Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= maxRequests || s.bytes > maxRequestBytes {
		return false
	}
	if s.open == nil {
		s.open = map[*Request]struct{}{}
	}
	s.open[r] = struct{}{}
	s.bytes += r.size
	return true
}

func (s *requests) remove(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, r)
	s.bytes -= r.size
}

func (s *requests) cancel(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for r := range s.open {
		if r.id == id {
			r.Cancel()
		}
	}
}

func (s *requests) cancelAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for r := range s.open {
		r.cancel()
	}
}
