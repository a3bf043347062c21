package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// A conversation is a run in which the user types each prompt.
type conversation struct {
	*run
	prompt      console.Prompt
	attachments []acp.ContentBlock // for the next prompt
	late        []acp.ContentBlock // a steer that the last turn did not take
}

// converse runs turns until the user leaves or the agent can take no more.
func (r *run) converse(attachments []acp.ContentBlock) error {
	if err := r.console.FindKeyboard(); err != nil {
		return err
	}
	interrupts := make(chan struct{}, 1)
	r.interrupts.Store(&interrupts)
	defer r.interrupts.Store(nil)

	// An agent that dies while the user is typing ends the conversation then.
	alive, stop := context.WithCancel(r.ctx)
	defer stop()
	go func() {
		<-r.session.Done()
		stop()
	}()

	info := r.session.Agent().Info()
	name := plain.Line(cmp.Or(info.Title, info.Name, "the agent"))
	r.console.Note(console.Line{Text: fmt.Sprintf("Talking with %s. /help lists commands, Ctrl-D leaves.", name), TextStyle: console.Dim})
	r.console.Note(r.history.lastExchange()...)
	defer r.tellHowToContinue()
	c := &conversation{run: r, attachments: attachments}
	c.prompt = console.Prompt{Console: r.console, Suggest: c.suggest}
	for {
		r.progress.SetActivity("")
		r.console.Note(console.Line{})
		text, err := c.prompt.Read(alive, interrupts)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, console.ErrInterrupted):
			r.leave(errInterrupted)
			return errInterrupted
		case err != nil:
			return cmp.Or(r.session.Err(), err)
		}
		if c.runCommand(text) {
			continue
		}
		for prompt := c.compose(text); prompt != nil; prompt = c.late {
			if err := c.exchange(prompt, interrupts); err != nil {
				return err
			}
		}
	}
}

// tellHowToContinue ends a conversation with its id, which has long scrolled away.
func (r *run) tellHowToContinue() {
	r.saveNote() // the mode or the model may have changed since the last turn
	if r.history.note.Prompt != "" || r.session.Origin() != driver.OriginNew {
		text := "To go on: --resume " + shellWords(string(r.session.ID())) + also(r.history.stateDir != "" && r.history.note.Prompt != "", "or --continue")
		r.console.Note(console.Line{Text: plain.Line(text), TextStyle: console.Dim})
	}
}

// compose makes a prompt of what the user entered and has attached.
func (c *conversation) compose(text string) []acp.ContentBlock {
	if name, _ := splitCommand(strings.TrimPrefix(text, "/")); c.command(name) != nil {
		text = text[1:] // "//model" stands for the agent's own "/model"
	}
	prompt := append([]acp.ContentBlock{driver.Text(text)}, c.attachments...)
	c.attachments = nil
	return prompt
}

// exchange runs one turn. It returns an error only if there can be no other.
func (c *conversation) exchange(prompt []acp.ContentBlock, interrupts <-chan struct{}) error {
	steers := c.session.Agent().Capabilities().Steering
	c.progress.SetActivity("working (Ctrl-C cancels" + also(steers, "type to steer") + ")")
	c.notePrompt(acp.TextOf(prompt[0]))
	turn, err := c.startTurn(prompt)
	if err != nil {
		return err
	}
	stopSteering := func() []acp.ContentBlock { return nil }
	if steers {
		stopSteering = c.steer(turn)
	}
	defer stopSteering()
	cancelled := false
	for running := true; running; {
		select {
		case <-turn.Done():
			running = false
		case <-interrupts:
			if cancelled {
				c.leave(errInterrupted)
				c.kill()
			}
			cancelled = true
			turn.Cancel()
			c.console.DropKeys()
			c.progress.SetActivity(view.Cancelling)
		case <-c.killCtx.Done():
			return context.Cause(c.ctx)
		}
	}
	if c.late = stopSteering(); cancelled && c.late != nil {
		// The user has stopped the agent, so it is theirs to send this again.
		c.prompt.SetDraft(acp.TextOf(c.late[0]))
		c.attachments, c.late = c.late[1:], nil
	}
	result, err := c.finishTurn(turn)
	c.progress.EndTurn()
	switch {
	case c.ctx.Err() != nil, c.session.Err() != nil, errors.Is(err, driver.ErrUnresponsive), errors.Is(err, acp.ErrAuthRequired):
		return cmp.Or(err, c.session.Err(), context.Cause(c.ctx))
	case err == nil && result.Cancelled:
		c.console.Note(console.Line{Text: "cancelled", TextStyle: console.Yellow})
		return nil
	case err == nil && c.findings.EndedTurn(result):
		c.console.Note(console.Line{Text: "The agent stopped at the refusal. Tell it what to do instead.", TextStyle: console.Dim})
		return nil
	}
	if err := c.turnError(result, err); err != nil {
		c.tellError(err)
		c.tellStderr()
	}
	return nil
}
