package console

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"
)

const promptMark = "> "

// ErrInterrupted says that an empty prompt was interrupted.
var ErrInterrupted = errors.New("interrupted")

// A Prompt is where the user types to the agent. It keeps their earlier texts,
// and a draft that was not entered. One call at a time may use it.
type Prompt struct {
	Console *Console
	// Suggest, if set, returns the ways to complete a text.
	Suggest func(text string) []Suggestion

	editor editor
}

// A Suggestion is a way to complete what has been typed.
type Suggestion struct {
	// Text replaces all that has been typed.
	Text string
	// Label and About are shown below the prompt.
	Label, About string
}

// Read lets the user type a text that is not blank. An interrupt clears what
// has been typed, or if nothing has, gives [ErrInterrupted]. Ctrl-D on an empty
// line gives [io.EOF].
func (p *Prompt) Read(ctx context.Context, interrupts <-chan struct{}) (string, error) {
	return p.read(ctx, &input{interrupts: interrupts})
}

// ReadMeanwhile is Read for when the agent is working. The prompt appears only
// once the user types, and gives way to questions.
func (p *Prompt) ReadMeanwhile(ctx context.Context) (string, error) {
	for {
		if text, err := p.read(ctx, &input{giveWay: p.Console.keyboard.wanted}); !errors.Is(err, errGaveWay) {
			return text, err
		}
	}
}

// SetDraft replaces the text that the next read starts with.
func (p *Prompt) SetDraft(text string) { p.editor.set(text) }

func (p *Prompt) read(ctx context.Context, in *input) (text string, err error) {
	c, e := p.Console, &p.editor
	if err := c.keyboard.acquire(ctx); err != nil {
		return "", err
	}
	defer func() {
		if errors.Is(err, errGaveWay) {
			c.keyboard.handed <- struct{}{}
		} else {
			c.keyboard.release()
		}
	}()
	if c.redraws {
		c.err.write("\x1b[?2004h") // have pasted text bracketed
		defer c.err.write("\x1b[?2004l")
	}
	in.form, in.editor, in.suggest = form{prompt: promptMark}, e, p.Suggest
	in.accepts = func(text string) bool { return text != "" }
	if text, err = c.fill(ctx, in); err != nil {
		return "", err
	}
	e.history, e.recalled = append(e.history, text), 0
	if c.redraws {
		c.Note(Line{Mark: promptMark, MarkStyle: Cyan, Text: text, TextStyle: Bold})
	}
	return text, nil
}

func (in *input) suggestions() []Suggestion {
	if in.suggest == nil || in.editor.cursor < len(in.editor.text) {
		return nil
	}
	return in.suggest(string(in.editor.text))
}

// complete extends the text as far as all suggestions agree. It reports false
// if there are none.
func (in *input) complete() bool {
	suggestions := in.suggestions()
	if len(suggestions) == 0 {
		return false
	}
	common := []rune(suggestions[0].Text)
	for _, s := range suggestions[1:] {
		for !strings.HasPrefix(s.Text, string(common)) {
			common = common[:len(common)-1]
		}
	}
	if len(common) > len(in.editor.text) {
		in.editor.set(string(common))
	}
	return true
}

// hints returns the lines that show the first few suggestions.
func hints(suggestions []Suggestion) []Line {
	const shown = 8
	lines := columns(suggestions[:min(len(suggestions), shown)], Dim)
	if more := len(suggestions) - shown; more > 0 {
		lines = append(lines, Line{Mark: "  ", Text: fmt.Sprintf("and %d more", more), TextStyle: Dim})
	}
	return lines
}

// List shows suggestions for good, one row each.
func (c *Console) List(suggestions []Suggestion) {
	width, _ := c.size()
	c.Note(cut(width, columns(suggestions, ""))...)
}

func columns(suggestions []Suggestion, style Style) (lines []Line) {
	width := 0
	for _, s := range suggestions {
		width = max(width, runewidth.StringWidth(visible(s.Label)))
	}
	for _, s := range suggestions {
		lines = append(lines, Line{Mark: "  ", Text: runewidth.FillRight(visible(s.Label), width) + "  " + s.About, TextStyle: style})
	}
	return lines
}
