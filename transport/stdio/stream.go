package stdio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/acpdrive/acpdrive/internal/pipe"
)

const defaultMaxMessageBytes = 64 << 20

var errNewline = errors.New("message holds a newline")

// Options configures a [Stream] or a [Process]. Nil means the defaults.
type Options struct {
	// MaxMessageBytes is the longest line that is read. Zero means 64 MiB.
	MaxMessageBytes int

	// Stderr, if set, is given a copy of a Process's standard error. The
	// process blocks while Stderr does; errors from it are ignored.
	Stderr io.Writer
}

// A Stream reads and writes messages, one to a line. One goroutine may read
// while any number write.
type Stream struct {
	lines lineReader
	w     io.WriteCloser
	eager func([]byte) int // nil if w can only block

	// turn is held from a line's first byte to its last, and guards writeErr.
	turn     chan struct{}
	writeErr error

	shutdown func() error
}

// NewStream returns a Stream that reads r and writes w, which may be the same
// connection. Closing them must interrupt a blocked Read or Write.
func NewStream(r io.ReadCloser, w io.WriteCloser, opts *Options) *Stream {
	s := newStream(r, w, opts)
	s.shutdown = sync.OnceValue(func() error {
		defer r.Close() // a second close of one connection is no failure
		return w.Close()
	})
	return s
}

func newStream(r io.Reader, w io.WriteCloser, opts *Options) *Stream {
	s := &Stream{
		lines: lineReader{src: r, limit: defaultMaxMessageBytes},
		w:     w,
		eager: pipe.Eager(w),
		turn:  make(chan struct{}, 1),
	}
	if opts != nil && opts.MaxMessageBytes > 0 {
		s.lines.limit = opts.MaxMessageBytes
	}
	return s
}

// ReadMessage returns the next line that is not empty, without its LF or CRLF.
// The bytes are valid until the next call. A last line needs no line ending.
//
// A line over the limit gives [ErrMessageTooLarge] as soon as it passes the
// limit; a later call goes on with the line after it.
func (s *Stream) ReadMessage() ([]byte, error) { return s.lines.next() }

// Buffered reports whether ReadMessage is sure to return without waiting. It is
// for the goroutine that reads, and leaves the last message valid.
func (s *Stream) Buffered() bool { return s.lines.buffered() }

// WriteMessage writes msg and a newline, and does not keep msg. It returns
// when ctx ends, even if the peer has stopped reading. A line is never torn:
// one that was begun is finished in the background, ahead of later ones.
func (s *Stream) WriteMessage(ctx context.Context, msg []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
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
	if s.eager == nil || len(msg) >= blockSize || bytes.IndexByte(msg, '\n') >= 0 {
		return false
	}
	select {
	case s.turn <- struct{}{}:
	default:
		return false
	}
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	line := append(append(b[:0], msg...), '\n')
	n := 0
	if s.writeErr == nil {
		n = s.eager(line)
	}
	if n == 0 || n == len(line) {
		<-s.turn
	} else {
		s.finish(bytes.Clone(line[n:]))
	}
	return n > 0
}

// begin starts a line for the holder of the turn. It returns the channel that
// reports the line's end, or nil and the reason for not starting.
func (s *Stream) begin(msg []byte) (<-chan error, error) {
	err := s.writeErr
	if bytes.IndexByte(msg, '\n') >= 0 {
		err = errNewline
	}
	if err != nil {
		<-s.turn
		return nil, err
	}
	return s.finish(append(msg[:len(msg):len(msg)], '\n')), nil
}

// finish writes rest in the background and then gives up the turn.
func (s *Stream) finish(rest []byte) <-chan error {
	finished := make(chan error, 1)
	go func() {
		_, err := s.w.Write(rest)
		s.writeErr = err
		<-s.turn
		finished <- err
	}()
	return finished
}

// Shutdown closes both directions, which ends blocked reads and writes. It may
// be called more than once.
func (s *Stream) Shutdown(context.Context) error { return s.shutdown() }
