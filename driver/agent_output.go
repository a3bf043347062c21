package driver

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// An Output is a line that the agent wrote for people, not for the protocol.
type Output struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Agent *Agent
	// Text has no line end and no control sequence, and credentials in it are
	// redacted. A line over 16 KiB comes in pieces.
	Text string
	// Login says that the agent was authenticating. Show such a line to the
	// user, since it may hold a link to open or a code to enter. Its links are
	// whole, unless they hold a credential that the agent was given.
	Login bool
}

const (
	maxOutputLine = 16 << 10
	// unendedLineWait is how long a line without a newline, such as a prompt,
	// waits for its rest.
	unendedLineWait = 250 * time.Millisecond
)

// output gives a line to OnOutput, which must be set.
func (a *Agent) output(line []byte) {
	o := Output{Agent: a, Login: a.auth.underWay.Load() > 0}
	text := plain.Strip(strings.ToValidUTF8(string(line), "\uFFFD"))
	if o.Login {
		o.Text = a.secrets.Known(text)
	} else {
		o.Text = a.secrets.Text(text)
	}
	a.enqueue(eventSize+len(o.Text), func() {
		if !a.exitSeen {
			a.opts.OnOutput(o)
		}
	})
}

// showLogin gives OnOutput a line of standard output that is not a message, if
// the agent is authenticating, and reports whether it did.
func (a *Agent) showLogin(line []byte) bool {
	wanted := a.opts.OnOutput != nil && a.auth.underWay.Load() > 0
	if wanted {
		w := lineWriter{emit: a.output}
		_, _ = w.Write(line)
		w.flush()
	}
	return wanted
}

// stderrWriter returns where the agent's standard error is copied to, or nil.
func (a *Agent) stderrWriter() io.Writer {
	output := a.outputWriter()
	if output == nil || a.opts.Stderr == nil {
		return cmp.Or(output, a.opts.Stderr)
	}
	return io.MultiWriter(output, a.opts.Stderr)
}

// outputWriter makes the writer that feeds OnOutput, or returns nil. It is called once.
func (a *Agent) outputWriter() io.Writer {
	if a.opts.OnOutput == nil {
		return nil
	}
	a.stderrLines = &lineWriter{emit: a.output}
	return a.stderrLines
}

// A lineWriter calls emit with each line that is written to it.
type lineWriter struct {
	emit func(line []byte)

	mu      sync.Mutex
	unended []byte
	timer   *time.Timer // flushes unended
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := append(w.unended, p...)
	for {
		room := rest[:min(len(rest), maxOutputLine)]
		if end := bytes.IndexByte(room, '\n'); end >= 0 {
			w.emit(rest[:end])
			rest = rest[end+1:]
			continue
		}
		if len(room) == len(rest) {
			break
		}
		// A cut within a word could split a secret, which redaction would miss.
		if space := bytes.LastIndexByte(room, ' '); space > 0 {
			room = room[:space]
		}
		w.emit(room)
		rest = rest[len(room):]
	}
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.unended, w.timer = nil, nil; len(rest) > 0 {
		w.unended, w.timer = rest, time.AfterFunc(unendedLineWait, w.flush)
	}
	return len(p), nil
}

// flush emits a line that has no end yet. w may be nil.
func (w *lineWriter) flush() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
		w.emit(w.unended)
		w.unended, w.timer = nil, nil
	}
}

// Transcript returns the path of the file that [Options.Record] made, or "".
func (a *Agent) Transcript() string {
	if a.record == nil {
		return ""
	}
	return a.record.Name()
}
