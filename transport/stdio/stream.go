package stdio

import (
	"context"
	"io"
	"sync"

	"github.com/acpdrive/acpdrive/internal/lines"
)

// ErrMessageTooLarge is wrapped by the error for a line longer than
// [Options.MaxMessageBytes].
var ErrMessageTooLarge = lines.ErrTooLarge

// Options configures a [Stream] or a [Process]. Nil means the defaults.
type Options struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	// MaxMessageBytes is the longest line that is read. Zero means 64 MiB.
	MaxMessageBytes int

	// Stderr, if set, is given a copy of a Process's standard error. The
	// process blocks while Stderr does; errors from it are ignored. If it
	// panics, that is logged to the teardown options' Logger and it gets no more.
	Stderr io.Writer
}

type framing = lines.Holder

func frame(r io.Reader, w io.Writer, opts *Options) framing {
	limit := 64 << 20
	if opts != nil && opts.MaxMessageBytes > 0 {
		limit = opts.MaxMessageBytes
	}
	return lines.Hold(lines.New(r, w, limit))
}

// A Stream reads and writes messages, one to a line. One goroutine may read
// while any number write.
type Stream struct {
	framing
	shutdown func() error
}

// NewStream returns a Stream that reads r and writes w, which may be the same
// connection. Closing them must interrupt a blocked Read or Write.
func NewStream(r io.ReadCloser, w io.WriteCloser, opts *Options) *Stream {
	return &Stream{frame(r, w, opts), sync.OnceValue(func() error {
		defer r.Close() // a second close of one connection is no failure
		return w.Close()
	})}
}

// ReadMessage returns the next line that is not empty, without its LF or CRLF.
// The bytes are valid until the next call. A last line needs no line ending.
//
// A line over the limit gives [ErrMessageTooLarge] as soon as it passes the
// limit; a later call goes on with the line after it.
func (s *Stream) ReadMessage() ([]byte, error) { return lines.Of(s).ReadMessage() }

// WriteMessage writes msg and a newline, and does not keep msg. It returns
// when ctx ends, even if the peer has stopped reading. A line is never torn:
// one that was begun is finished in the background, ahead of later ones.
func (s *Stream) WriteMessage(ctx context.Context, msg []byte) error {
	return lines.Of(s).WriteMessage(ctx, msg)
}

// Shutdown closes both directions, which ends blocked reads and writes. It may
// be called more than once.
func (s *Stream) Shutdown(context.Context) error { return s.shutdown() }
