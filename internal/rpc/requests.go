package rpc

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"sync"
)

// Bounds on the peer's requests that are being served or answered at once.
const (
	maxRequests     = 1024
	maxRequestBytes = 256 << 20
)

var (
	errTooMany  = fmt.Errorf("too many requests at once: the limit is %d, or %d MiB", maxRequests, maxRequestBytes>>20)
	errPanicked = errors.New("the client's handler panicked")
)

// Requests is the table of a connection's requests that are being served, each
// with the server's own notes on it. It is not keyed by id, which a peer may
// use twice. The zero value is ready.
type Requests[T any] struct {
	mu    sync.Mutex
	open  map[*Request]T
	bytes int
}

// Serve runs handle in a goroutine and answers with what it returns. The
// handler's context also ends on Cancel and on Close. Past the limits, Serve
// answers with an error instead.
func (s *Requests[T]) Serve(ctx context.Context, r *Request, info T, handle func(context.Context) (any, error)) {
	ctx, r.cancel = context.WithCancel(ctx)
	if !s.add(r, info) {
		r.cancel()
		r.Reply(nil, errTooMany)
		return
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
			s.remove(r)
			r.cancel()
		}()
		result, err = handle(ctx)
	}()
}

// All yields the requests, also those whose answers wait to be written. The
// loop holds the table's lock. It may answer and cancel requests.
func (s *Requests[T]) All() iter.Seq2[*Request, T] {
	return func(yield func(*Request, T) bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.All(s.open)(yield)
	}
}

func (s *Requests[T]) add(r *Request, info T) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= maxRequests || s.bytes > maxRequestBytes {
		return false
	}
	if s.open == nil {
		s.open = map[*Request]T{}
	}
	s.open[r] = info
	s.bytes += r.size
	return true
}

func (s *Requests[T]) remove(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, r)
	s.bytes -= r.size
}

// Cancel cancels the requests that have this id, as the peer spelled it.
func (s *Requests[T]) Cancel(id string) {
	for r := range s.All() {
		if r.id == id {
			r.Cancel()
		}
	}
}

// Close ends every handler's context. Call it when the connection has failed.
func (s *Requests[T]) Close() {
	for r := range s.All() {
		r.cancel()
	}
}
