package console

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
)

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
	defer c.keyboard.release()
	c.err.wait(0)
	if err := c.keyboard.awaitQuiet(ctx); err != nil {
		return "", err
	}
	f := form{lines: slices.Concat(q.About, q.Choices), prompt: q.Prompt}
	if width, height := c.size(); len(c.rows(width, f.lines...)) >= height {
		c.Note(q.About...)
		f.lines = q.Choices
	}
	return c.fill(ctx, &input{form: f, editor: &editor{}, accepts: q.Accepts})
}

// An input is a form that is being filled in.
type input struct {
	form    form
	editor  *editor
	accepts func(text string) bool

	// These may be nil.
	interrupts <-chan struct{}
	suggest    func(text string) []Suggestion
	// giveWay makes the form optional: it is shown only while it holds text,
	// and fill returns errGaveWay when a value arrives.
	giveWay <-chan struct{}
}

var errGaveWay = errors.New("another form wants the keyboard")

// fill shows a form until the text entered, without the space around it, is accepted.
func (c *Console) fill(ctx context.Context, in *input) (string, error) {
	defer c.show(nil)
	e, optional := in.editor, in.giveWay != nil
	for shown := false; ; shown = true {
		if optional && len(e.text) == 0 {
			c.show(nil)
		} else if !shown || len(c.keyboard.keys) == 0 || !c.redraws {
			next := in.form
			next.text, next.cursor, next.hints = slices.Clone(e.text), e.cursor, hints(in.suggestions())
			c.show(&next)
		}
		select {
		case k, ok := <-c.keyboard.keys:
			if !ok || k == keyEnd && len(e.text) == 0 && !e.pasting && !optional {
				return "", io.EOF
			}
			if k == "\t" && !e.pasting && in.complete() || !e.press(k) {
				continue
			}
			if text := strings.TrimSpace(string(e.text)); in.accepts(text) {
				e.set("")
				return text, nil
			}
		case <-in.interrupts:
			if len(e.text) == 0 {
				return "", ErrInterrupted
			}
		case <-in.giveWay:
			return "", errGaveWay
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
	old := c.bottom.form
	if old == nil && f == nil {
		return
	}
	c.erase()
	if old == nil || f == nil {
		c.endLine()
	}
	if old == nil && c.replyOpen {
		c.err.write("\n") // stdout's reader may have shown half a line
	}
	if c.bottom.form = f; !c.redraws {
		c.err.write(c.withoutRedraw(old, f))
	}
	c.draw()
}

// withoutRedraw returns what shows a change of form on a terminal that cannot redraw.
func (c *Console) withoutRedraw(old, f *form) string {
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
