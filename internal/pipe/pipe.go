// Package pipe makes the pipes between the host and a child process.
//
// End of file on a pipe says that every process holding the other end has let
// go, which a child's children can put off for ever. An [Output] can instead
// be cut when the child exits, without losing what the child wrote.
package pipe

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// maxPending bounds what Cut collects while a survivor keeps writing. It is
// the largest pipe that Linux grants an unprivileged process.
const maxPending = 1 << 20

// An Output is the host's end of a pipe that a child writes to.
type Output struct {
	file *os.File
	cut  chan struct{}
	rest []byte // what the pipe held at Cut; the reader's once cut is closed

	mu sync.Mutex // held while file is read
}

// NewOutput returns an Output and the end to give the child. The caller
// closes that end once the child has started.
func NewOutput() (*Output, *os.File, error) {
	host, child, err := open(fromChild)
	if err != nil {
		return nil, nil, err
	}
	return &Output{file: host, cut: make(chan struct{})}, child, nil
}

// NewInput returns the host's end and the child's end of a pipe that the child
// reads from. Closing the host's end interrupts a blocked write.
func NewInput() (host, child *os.File, err error) {
	return open(toChild)
}

type direction bool

const (
	fromChild direction = true
	toChild   direction = false
)

// Read reads from the pipe. One goroutine may read at a time.
func (o *Output) Read(p []byte) (int, error) {
	select {
	case <-o.cut:
	default:
		o.mu.Lock()
		n, err := o.file.Read(p)
		o.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, os.ErrClosed) {
			return 0, err
		}
		<-o.cut
	}
	if len(o.rest) == 0 {
		o.rest = nil
		return 0, io.EOF
	}
	n := copy(p, o.rest)
	o.rest = o.rest[n:]
	return n, nil
}

// Cut makes Read return io.EOF after the bytes that have been written so far.
// It must be called exactly once, and before Close.
func (o *Output) Cut() {
	_ = o.file.SetReadDeadline(time.Unix(1, 0))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rest = pending(o.file)
	close(o.cut)
}

// Drain copies to w what is written after Cut, until Close or end of file, so
// that a survivor does not block on a full pipe. Call it once Read has
// returned io.EOF.
func (o *Output) Drain(w io.Writer, buf []byte) {
	<-o.cut
	_ = o.file.SetReadDeadline(time.Time{})
	_, _ = io.CopyBuffer(w, struct{ io.Reader }{o.file}, buf)
}

// Close releases the pipe. What Cut collected can still be read.
func (o *Output) Close() error { return o.file.Close() }
