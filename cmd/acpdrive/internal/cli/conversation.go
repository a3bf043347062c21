package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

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
	r.console.Note(console.Line{Text: fmt.Sprintf("Talking with %s. Ctrl-C cancels a turn, Ctrl-D leaves.", name), TextStyle: console.Dim})
	var history []string
	for {
		r.progress.SetActivity("")
		r.console.Note(console.Line{})
		text, err := r.console.ReadPrompt(alive, history, interrupts)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, console.ErrInterrupted):
			r.leave(errInterrupted)
			return errInterrupted
		case err != nil:
			return cmp.Or(r.session.Err(), err)
		}
		history = append(history, text)
		if err := r.exchange(append([]acp.ContentBlock{driver.Text(text)}, attachments...), interrupts); err != nil {
			return err
		}
		attachments = nil
	}
}

// exchange runs one turn. It returns an error only if there can be no other.
func (r *run) exchange(prompt []acp.ContentBlock, interrupts <-chan struct{}) error {
	r.progress.SetActivity("working (Ctrl-C cancels)")
	turn, err := r.startTurn(prompt)
	if err != nil {
		return err
	}
	for cancelled, running := false, true; running; {
		select {
		case <-turn.Done():
			running = false
		case <-interrupts:
			if cancelled {
				r.leave(errInterrupted)
				r.kill()
			}
			cancelled = true
			r.console.DropKeys()
			turn.Cancel()
			r.progress.SetActivity(view.Cancelling)
		case <-r.hurry.Done():
			return context.Cause(r.ctx)
		}
	}
	result, err := turn.Wait()
	r.takeFindings(turn)
	r.progress.EndTurn()
	switch {
	case r.ctx.Err() != nil, r.session.Err() != nil, errors.Is(err, driver.ErrUnresponsive), errors.Is(err, acp.ErrAuthRequired):
		return cmp.Or(err, r.session.Err(), context.Cause(r.ctx))
	case err == nil && result.Cancelled:
		r.console.Note(console.Line{Text: "cancelled", TextStyle: console.Yellow})
		return nil
	case err == nil && r.findings.EndedTurn(result):
		r.console.Note(console.Line{Text: "The agent stopped at the refusal. Tell it what to do instead.", TextStyle: console.Dim})
		return nil
	}
	if err := r.judge(result, err); err != nil {
		r.console.Note(console.Line{Mark: "error: ", MarkStyle: console.Red, Text: plain.Strip(err.Error())})
		r.tellStderr()
	}
	return nil
}
