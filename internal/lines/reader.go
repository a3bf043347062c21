package lines

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrTooLarge is wrapped by the error for a line over the limit.
var ErrTooLarge = errors.New("message too large")

const (
	idleSize  = 512      // every idle agent holds it
	blockSize = 64 << 10 // one Linux pipe
)

type block = [blockSize]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// A lineReader waits on a small buffer of its own and borrows blocks only
// while a line is incomplete, so an idle stream costs the same whatever it has
// carried. A long line is gathered in blocks and copied once, at its true size.
type lineReader struct {
	src   io.Reader
	limit int

	idle     []byte
	borrowed *block   // backs buf, unless idle does
	full     []*block // the start of a line longer than a block
	buf      []byte   // buf[start:] is unread; buf[start:scanned] has no newline
	start    int
	scanned  int
	skipping bool // inside a line that was reported as too large
	err      error
}

// next returns the next line that is not empty, without its line ending. The
// line is valid until the following call.
func (r *lineReader) next() ([]byte, error) {
	for {
		end := len(r.buf)
		if i := bytes.IndexByte(r.buf[r.scanned:], '\n'); i >= 0 {
			end = r.scanned + i
			r.scanned = end + 1
		} else if r.scanned = end; r.err == nil {
			if err := r.fill(); err != nil {
				return nil, err
			}
			continue
		} else if r.start == end && r.full == nil {
			r.shrink()
			return nil, r.err
		}
		line := r.buf[r.start:end]
		r.start = r.scanned
		if r.skipping {
			r.skipping = false
			continue
		}
		if r.full != nil {
			line = r.join(line)
		}
		line = bytes.TrimSuffix(line, []byte{'\r'})
		if len(line) > r.limit {
			return nil, r.tooLarge()
		}
		if len(line) > 0 {
			return line, nil
		}
	}
}

// buffered reports whether next will return without reading. It does not look
// past a blank line.
func (r *lineReader) buffered() bool {
	i := bytes.IndexByte(r.buf[r.scanned:], '\n')
	if i < 0 || r.skipping {
		return false
	}
	r.scanned += i
	return r.scanned-r.start > len("\r")
}

// fill makes room after the incomplete line and reads once.
func (r *lineReader) fill() error {
	partial := r.buf[r.start:]
	switch {
	case len(r.full)*blockSize+len(partial)-len("\r") > r.limit && !r.skipping:
		r.skipping = true
		r.release()
		r.shrink()
		return r.tooLarge()
	case r.skipping:
		r.borrow(nil)
	case len(partial) == blockSize:
		r.full = append(r.full, r.borrowed)
		r.borrowed = nil
		r.borrow(nil)
	case len(partial) == 0 && r.full == nil:
		r.shrink()
	case r.borrowed == nil || r.start > 0:
		r.borrow(partial)
	}
	var n int
	n, r.err = r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
	return nil
}

// borrow moves partial to the front of a block.
func (r *lineReader) borrow(partial []byte) {
	if r.borrowed == nil {
		r.borrowed = blocks.Get().(*block)
	}
	r.buf = append(r.borrowed[:0], partial...)
	r.start, r.scanned = 0, len(r.buf)
}

// shrink goes back to the small buffer, empty.
func (r *lineReader) shrink() {
	if r.borrowed != nil {
		blocks.Put(r.borrowed)
		r.borrowed = nil
	}
	if r.idle == nil {
		r.idle = make([]byte, 0, idleSize)
	}
	r.buf, r.start, r.scanned = r.idle, 0, 0
}

func (r *lineReader) join(tail []byte) []byte {
	parts := make([][]byte, 0, len(r.full)+1)
	for _, b := range r.full {
		parts = append(parts, b[:])
	}
	line := bytes.Join(append(parts, tail), nil)
	r.release()
	return line
}

func (r *lineReader) release() {
	for _, b := range r.full {
		blocks.Put(b)
	}
	r.full = nil
}

func (r *lineReader) tooLarge() error {
	return fmt.Errorf("%w: a line is over the limit of %d bytes", ErrTooLarge, r.limit)
}
