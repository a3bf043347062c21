package stubtest

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

// waitTimeout bounds a wait for a process, so that the test fails with a reason
// and not at go test's timeout.
const waitTimeout = time.Minute

// A Message is a frame that a stub received. A response has no Method.
type Message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *acp.Error      `json:"error"`
	// Frame is the whole line. It is the only field set if the line is not a
	// JSON-RPC message.
	Frame []byte `json:"-"`
}

// Received returns what the stubs have received so far, in order: everything,
// or only the given methods, among which "" stands for responses. A message
// is listed before the stub acts on it.
func (s *Stub) Received(methods ...string) []Message {
	return read(s, func() []Message { return s.matching(methods...) })
}

func (s *Stub) matching(methods ...string) []Message {
	return slices.DeleteFunc(slices.Clone(s.received), func(m Message) bool {
		return len(methods) > 0 && !slices.Contains(methods, m.Method)
	})
}

// Await returns the first message of that method that Await has not yet
// returned, and waits for one if need be.
//
// Like the other waits it fails the test after a minute. If all the stubs
// are in memory there is no limit, since their clock may be a fake one.
func (s *Stub) Await(method string) (message Message) {
	s.t.Helper()
	s.await("the message "+method, func() bool {
		rest := s.matching(method)[s.awaited[method]:]
		if len(rest) > 0 {
			message = rest[0]
			s.awaited[method]++
		}
		return len(rest) > 0
	})
	return message
}

// AwaitMark waits until a stub has reached a [stubagent.Mark] or
// [stubagent.Pause] of that name. Each call uses up one arrival.
func (s *Stub) AwaitMark(name string) {
	s.t.Helper()
	s.await("the mark "+name, func() bool {
		if s.marks[name] == 0 {
			return false
		}
		s.marks[name]--
		return true
	})
}

// Release lets every stub past a [stubagent.Pause] of that name, now and later.
func (s *Stub) Release(name string) { s.change(func() { s.released[name] = true }) }

func (s *Stub) noteReceived(frame []byte) {
	message := Message{Frame: frame}
	_ = json.Unmarshal(frame, &message) // Frame tells of what is malformed
	s.change(func() { s.received = append(s.received, message) })
}

func (s *Stub) noteMark(name string) { s.change(func() { s.marks[name]++ }) }

func (s *Stub) noteFailure(text string) { s.change(func() { s.failures = append(s.failures, text) }) }

func (s *Stub) pause(ctx context.Context, name string) {
	s.waitUntil(ctx, func() bool { return s.released[name] })
}

func read[T any](s *Stub, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

func (s *Stub) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	close(s.changed)
	s.changed = make(chan struct{})
}

// waitUntil calls holds under the lock, after each change, until it is true.
func (s *Stub) waitUntil(ctx context.Context, holds func() bool) bool {
	for {
		s.mu.Lock()
		done, changed := holds(), s.changed
		s.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *Stub) waitFor(limit time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(s.over, limit)
	defer cancel()
	return s.waitUntil(ctx, holds)
}

func (s *Stub) await(what string, holds func() bool) {
	s.t.Helper()
	ctx := s.over
	if read(s, func() bool { return s.stopListening != nil }) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, waitTimeout)
		defer cancel()
	}
	held := false
	s.waitUntil(ctx, func() bool {
		held = holds()
		return held || len(s.failures) > 0
	})
	if !held {
		var methods []string
		for _, message := range s.Received() {
			methods = append(methods, message.Method)
		}
		s.t.Fatalf("stubtest: gave up waiting for %s; the last messages were %q", what, methods[max(len(methods)-10, 0):])
	}
}
