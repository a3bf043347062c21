// Package lines frames messages, one to a line. Package stdio is its public
// face, and leaves out the methods that only the RPC layer needs.
package lines

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/acpdrive/acpdrive/internal/pipe"
)

var errNewline = errors.New("message holds a newline")

// A Stream reads and writes messages, one to a line. One goroutine may read
// while any number write.
type Stream struct {
	lines    lineReader
	w        io.Writer
	tryWrite func([]byte) int // nil if w can only block

	// writing is a lock whose wait can be cancelled. It is held from a
	// line's first byte to its last, and guards writeErr.
	writing  chan struct{}
	writeErr error
}

// New returns a Stream that takes lines of up to limit bytes.
func New(r io.Reader, w io.Writer, limit int) *Stream {
	return &Stream{lines: lineReader{src: r, limit: limit}, w: w, tryWrite: pipe.TryWriter(w), writing: make(chan struct{}, 1)}
}

// SetLimit replaces the limit that New was given. It must not be called during a read.
func (s *Stream) SetLimit(limit int) { s.lines.limit = limit }

// A Holder lets a public type that embeds it give its Stream to [Of], and to
// nobody outside this module.
type Holder struct{ stream *Stream }

// Hold returns a Holder of s.
func Hold(s *Stream) Holder { return Holder{s} }

func (h Holder) held() *Stream { return h.stream }

// Of returns the Stream of a type that embeds a Holder.
func Of(h interface{ held() *Stream }) *Stream { return h.held() }

// ReadMessage is described by package stdio.
func (s *Stream) ReadMessage() ([]byte, error) { return s.lines.next() }

// Buffered reports whether ReadMessage is sure to return without waiting. It is
// for the goroutine that reads. Neither it nor such a ReadMessage overwrites an
// earlier message.
func (s *Stream) Buffered() bool { return s.lines.buffered() }

// Recoverable reports whether ReadMessage goes on with the next line after err.
func (*Stream) Recoverable(err error) bool { return errors.Is(err, ErrTooLarge) }

// WriteMessage is described by package stdio.
func (s *Stream) WriteMessage(ctx context.Context, msg []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	finished, err := s.begin(msg)
	if finished == nil {
		return err
	}
	select {
	case err := <-finished:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryWriteMessage is WriteMessage for a caller that must not wait. It reports
// whether the peer took the message or the start of it, in which case the rest
// follows in the background. After false, nothing of msg has been written.
func (s *Stream) TryWriteMessage(msg []byte) bool {
	if s.tryWrite == nil || len(msg) >= blockSize || bytes.IndexByte(msg, '\n') >= 0 {
		return false
	}
	select {
	case s.writing <- struct{}{}:
	default:
		return false
	}
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	line := append(append(b[:0], msg...), '\n')
	n := 0
	if s.writeErr == nil {
		n = s.tryWrite(line)
	}
	if n == 0 || n == len(line) {
		<-s.writing
	} else {
		s.finish(bytes.Clone(line[n:]))
	}
	return n > 0
}

// begin starts a line for the holder of the lock. It returns the channel that
// reports the line's end, or nil and the reason for not starting.
func (s *Stream) begin(msg []byte) (<-chan error, error) {
	err := s.writeErr
	if bytes.IndexByte(msg, '\n') >= 0 {
		err = errNewline
	}
	if err != nil {
		<-s.writing
		return nil, err
	}
	return s.finish(append(msg[:len(msg):len(msg)], '\n')), nil
}

// finish writes rest in the background and then releases the lock.
func (s *Stream) finish(rest []byte) <-chan error {
	finished := make(chan error, 1)
	go func() {
		_, err := s.w.Write(rest)
		s.writeErr = err
		<-s.writing
		finished <- err
	}()
	return finished
}
