package console

import (
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// Config says what a [Console] is attached to.
type Config struct {
	Stdin, Stdout, Stderr *os.File
	// Once Cancelled is closed, a reader that stalls is given up on. Once Killed
	// is, a slow one is too.
	Cancelled, Killed <-chan struct{}
	// OnStdoutError is called if stdout fails. What follows is discarded.
	OnStdoutError func(error)
}

// A Console writes the reply to stdout and all else to stderr. On a terminal
// it keeps a few rows at the bottom, which it redraws as they change. Its
// methods are safe for concurrent use.
type Console struct {
	// Secrets are hidden in notes and in the status.
	Secrets redact.Store

	cfg          Config
	out, err     *queuedWriter // the same one if both streams go to one place
	outTerminal  bool
	errTerminal  bool
	redraws      bool // stderr is a terminal that we may move about on
	colour       bool
	keyboard     keyboard
	stopWatching func() // the terminal's size

	mu         sync.Mutex
	filters    [streams]plain.Filter
	unfinished stream // the stream whose last line on stderr has no end yet
	replyOpen  bool   // a stdout of its own has an unfinished line
	bottom     bottom
}

// A stream is a source of prose, which comes in chunks and not in lines.
type stream int

const (
	noStream stream = iota
	reply
	aside
	streams
)

// Open returns a console. It changes nothing about a terminal until the
// keyboard is needed.
func Open(cfg Config) *Console {
	c := &Console{cfg: cfg, outTerminal: isTerminal(cfg.Stdout), errTerminal: isTerminal(cfg.Stderr)}
	c.out = &queuedWriter{to: cfg.Stdout, cancelled: cfg.Cancelled, killed: cfg.Killed, failed: cfg.OnStdoutError}
	c.err = c.out
	if !samePlace(cfg.Stdout, cfg.Stderr) {
		c.err = &queuedWriter{to: cfg.Stderr, cancelled: cfg.Cancelled, killed: cfg.Killed, failed: func(error) {}}
	}
	c.redraws = c.errTerminal && os.Getenv("TERM") != "dumb" && inForeground(cfg.Stderr) && enableSequences(cfg.Stderr)
	c.colour = c.redraws && os.Getenv("NO_COLOR") == ""
	c.keyboard.lock, c.keyboard.onResume = make(chan struct{}, 1), c.drawAfresh
	c.keyboard.wanted, c.keyboard.handed = make(chan struct{}), make(chan struct{})
	if c.stopWatching = func() {}; c.redraws {
		c.stopWatching = watchSize(c.redraw)
	}
	return c
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Watched reports whether stderr is a terminal.
func (c *Console) Watched() bool { return c.errTerminal }

// Live reports whether [Console.SetStatus] shows anything. It does not when
// stdout is a pipe, whose reader may be writing to the same terminal.
func (c *Console) Live() bool { return c.redraws && c.out == c.err }

// Reply writes a chunk of the agent's reply to stdout: as it is, unless stdout
// is a terminal.
func (c *Console) Reply(chunk string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outTerminal {
		chunk = c.filters[reply].Next(chunk)
	}
	if c.out == c.err {
		c.writeProse(reply, chunk)
	} else if chunk != "" {
		c.out.write(chunk)
		c.replyOpen = !strings.HasSuffix(chunk, "\n")
	}
}

// Aside writes a chunk of prose that is not the reply to stderr.
func (c *Console) Aside(chunk string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeProse(aside, c.filters[aside].Next(chunk))
}

// EndReply gives the reply its final newline, if it lacks one.
func (c *Console) EndReply() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.replyOpen {
		c.out.write("\n")
	}
	c.replyOpen, c.filters = false, [streams]plain.Filter{}
	c.commit()
}

// Note writes lines to stderr. With none, it only ends an unfinished line.
func (c *Console) Note(lines ...Line) {
	lines = c.redacted(lines)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commit(lines...)
}

func (c *Console) redacted(lines []Line) []Line {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i].Text = c.Secrets.Known(lines[i].Text)
	}
	return lines
}

// Write writes the program's own output to stdout, as it is: the caller has
// passed whatever it quotes through package plain. It never fails.
func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out == c.err {
		c.writeProse(reply, string(p))
	} else {
		c.out.write(string(p))
	}
	return len(p), nil
}

// JSON writes one JSON value to stdout, as a line.
func (c *Console) JSON(value []byte) { _, _ = c.Write([]byte(plain.JSON(value) + "\n")) }

// Pace waits while a reader is far behind. Whoever may write without end calls
// it between writes.
func (c *Console) Pace() {
	c.out.wait(backlog)
	c.err.wait(backlog)
}

// FlushStdout waits until stdout has taken all that was written, or is lost.
func (c *Console) FlushStdout() { c.out.wait(0) }

// Close puts the terminal back as it was, and waits for the readers.
func (c *Console) Close() {
	c.keyboard.close()
	c.stopWatching()
	c.SetStatus()
	c.EndReply()
	c.out.wait(0)
	c.err.wait(0)
}

// commit writes lines above the bottom rows, for good.
func (c *Console) commit(lines ...Line) {
	c.erase()
	c.endLine()
	for _, row := range c.rows(0, lines...) {
		c.err.write(row + "\n")
	}
	c.draw()
}

func (c *Console) writeProse(v stream, text string) {
	if text == "" {
		return
	}
	c.erase()
	if c.unfinished != v {
		c.endLine()
	}
	if c.unfinished = v; strings.HasSuffix(text, "\n") {
		c.unfinished = noStream
	}
	text, c.bottom.held = c.bottom.held+text, ""
	if c.bottom.form != nil {
		whole := strings.LastIndexByte(text, '\n') + 1
		text, c.bottom.held = text[:whole], text[whole:]
	}
	c.err.write(c.paint(v.style(), text))
	if len(c.bottom.held) > maxHeld {
		c.endLine()
	}
	c.draw()
}

func (c *Console) endLine() {
	if c.unfinished != noStream {
		c.err.write(c.paint(c.unfinished.style(), c.bottom.held) + "\n")
	}
	c.unfinished, c.bottom.held = noStream, ""
}

func (v stream) style() Style {
	if v == aside {
		return Dim
	}
	return ""
}
