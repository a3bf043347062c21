package console

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
)

// ErrInterrupted says that an empty prompt was interrupted.
var ErrInterrupted = errors.New("interrupted")

// ReadPrompt lets the user type a text that is not blank, with history to
// recall. An interrupt clears what has been typed, or if nothing has, gives
// [ErrInterrupted]. Ctrl-D on an empty line gives [io.EOF].
func (c *Console) ReadPrompt(ctx context.Context, history []string, interrupts <-chan struct{}) (string, error) {
	const prompt = "> "
	if err := c.keyboard.acquire(ctx); err != nil {
		return "", err
	}
	defer c.keyboard.yield()
	if c.redraws {
		c.err.write("\x1b[?2004h") // have pasted text bracketed
		defer c.err.write("\x1b[?2004l")
	}
	text, err := c.fill(ctx, form{prompt: prompt}, &editor{history: history}, interrupts, func(text string) bool { return text != "" })
	if err == nil && c.redraws {
		c.Note(Line{Mark: prompt, MarkStyle: Cyan, Text: text, TextStyle: Bold})
	}
	return text, err
}

// A Question is put to the user until they give an answer that it accepts.
type Question struct {
	// About is shown whole, even if that scrolls the screen.
	About   []Line
	Choices []Line
	Prompt  string
	Accepts func(answer string) bool
}

// Ask returns the answer to a question. Questions are shown one at a time, only
// keys pressed after one has appeared count, and it goes away when it is
// answered or ctx ends. Ctrl-D gives [io.EOF].
func (c *Console) Ask(ctx context.Context, q Question) (string, error) {
	if err := c.keyboard.acquire(ctx); err != nil {
		return "", err
	}
	defer c.keyboard.yield()
	c.err.wait(0)
	if err := c.keyboard.awaitQuiet(ctx); err != nil {
		return "", err
	}
	f := form{lines: slices.Concat(q.About, q.Choices), prompt: q.Prompt}
	if width, height := c.size(); len(c.rows(width, f.lines...)) >= height {
		c.Note(q.About...)
		f.lines = q.Choices
	}
	return c.fill(ctx, f, &editor{}, nil, q.Accepts)
}

// fill shows a form until the text entered, without the space around it, is accepted.
func (c *Console) fill(ctx context.Context, f form, e *editor, interrupts <-chan struct{}, accepts func(string) bool) (string, error) {
	defer c.show(nil)
	for shown := false; ; shown = true {
		if !shown || len(c.keyboard.keys) == 0 || !c.redraws {
			next := f
			next.text, next.cursor = slices.Clone(e.text), e.cursor
			c.show(&next)
		}
		select {
		case k, ok := <-c.keyboard.keys:
			if !ok || k == keyEnd && len(e.text) == 0 && !e.pasting {
				return "", io.EOF
			}
			if !e.press(k) {
				continue
			}
			if text := strings.TrimSpace(string(e.text)); accepts(text) {
				return text, nil
			}
		case <-interrupts:
			if len(e.text) == 0 {
				return "", ErrInterrupted
			}
		case <-ctx.Done():
			return "", ctx.Err()
		}
		e.set("")
	}
}

// show replaces the form, or with nil removes it.
func (c *Console) show(f *form) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	old := c.bottom.form
	if old == nil || f == nil {
		c.endLine()
	}
	if old == nil && c.replyOpen {
		c.err.write("\n") // stdout's reader may have shown half a line
	}
	if c.bottom.form = f; !c.redraws {
		c.err.write(c.teletype(old, f))
	}
	c.draw()
}

// teletype returns what shows a change of form on a terminal that cannot redraw.
func (c *Console) teletype(old, f *form) string {
	if f == nil {
		return "\n"
	}
	typed := visible(string(f.text))
	if old == nil {
		return strings.Join(append(c.rows(0, f.lines...), f.prompt+typed), "\n")
	}
	if added, ok := strings.CutPrefix(typed, visible(string(old.text))); ok {
		return added
	}
	return "\n" + f.prompt + typed
}
