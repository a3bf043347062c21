package stubagent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Exit ends the stub at once with this status.
type Exit int

func (e Exit) check() error {
	if e > 255 {
		return fmt.Errorf("exit status %d is above 255", e)
	}
	return nil
}

func (e Exit) run(s *script) error { return s.exit(nil, &ExitError{Status: int(e)}) }

// Crash writes half a frame and exits.
type Crash struct {
	Status int // by default 1
}

func (c Crash) check() error { return Exit(c.Status).check() }

func (c Crash) run(s *script) error {
	frame := s.frameOf(encode(chunk("agent_message_chunk", "cut short")))
	return s.exit(frame[:len(frame)/2], &ExitError{Status: cmp.Or(c.Status, 1)})
}

// Kill sends the stub's process SIGKILL, as the kernel does when memory runs
// out. A stub in memory exits with status 137 instead.
type Kill struct{}

func (Kill) run(s *script) error { return s.exit(nil, &ExitError{Status: 137, killed: true}) }

// Hang blocks these steps for ever, so their request gets no answer, even after
// a cancel. The stub still handles other messages, and exits when its input ends.
type Hang struct{}

func (Hang) run(s *script) error {
	<-s.open.Done()
	return errAbandoned
}

// StopReading makes the stub stop reading its input. The client's writes block
// once the pipe is full, and the stub does not see EOF. A read that has already
// begun takes up to 4 KiB more, and drops it.
type StopReading struct{}

func (StopReading) run(s *script) error {
	s.readingStopped.Store(true)
	return nil
}

// CloseOutput closes the stub's output and leaves it running.
type CloseOutput struct{}

func (CloseOutput) run(s *script) error { return s.closeOutput() }

// Raw writes these bytes to the output, with no newline added. In a file,
// bytes that are not UTF-8 take YAML's !!binary.
type Raw string

func (r Raw) run(s *script) error { return s.write([]byte(s.text(string(r)))) }

// Stderr writes this text to standard error, with no newline added.
type Stderr string

func (t Stderr) run(s *script) error {
	s.writeStderr(s.text(string(t)))
	return nil
}

// Flood sends Count chunks of reply as fast as the client takes them, with
// ${i} counting from 0. They are not kept for session/load.
type Flood struct {
	Count int    // by default 1
	Text  string // by default "x"
	// Size, if set, repeats or cuts the text of each chunk to this many bytes.
	Size int
	// Stderr sends the bare text to standard error instead.
	Stderr bool
}

const (
	maxFloodSize = 1 << 30
	floodBatch   = 64 << 10
)

func (f Flood) check() error {
	if f.Size > maxFloodSize {
		return errors.New(`"size" is above 1 GiB`)
	}
	return nil
}

func (f Flood) piece(s *script) []byte {
	text := s.text(cmp.Or(f.Text, "x"))
	if f.Size > 0 && text != "" {
		text = strings.Repeat(text, f.Size/len(text)+1)[:f.Size]
	}
	if f.Stderr {
		return []byte(text)
	}
	return s.frameOf(encode(chunk("agent_message_chunk", text)))
}

func (f Flood) run(s *script) error {
	defer func(outer int) { s.round = outer }(s.round)
	count, varies := max(f.Count, 1), strings.Contains(f.Text, "${")
	var piece, batch []byte
	for s.round = 0; s.round < count; s.round++ {
		if varies || piece == nil {
			piece = f.piece(s)
		}
		if batch = append(batch, piece...); len(batch) < floodBatch && s.round < count-1 {
			continue
		}
		if f.Stderr {
			s.writeStderr(string(batch))
		} else if err := s.write(batch); err != nil {
			return err
		}
		if err := interruption(s.waitContext()); err != nil && s.round < count-1 {
			return err
		}
		batch = batch[:0]
	}
	return nil
}

// writeStderr writes to standard error. There is nowhere to report a failure.
func (c *conn) writeStderr(text string) {
	if c.options.Stderr != nil && until(c.life, c.stderrFree) == nil {
		_, _ = io.WriteString(c.options.Stderr, text)
		c.stderrFree <- struct{}{}
	}
}
