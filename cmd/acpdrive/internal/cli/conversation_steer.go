package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
)

// steer passes what the user enters on to the running turn, until stop is
// called. stop returns a prompt that came too late for the turn, or nil.
func (c *conversation) steer(turn *driver.Turn) (stop func() (late []acp.ContentBlock)) {
	typing, cancel := context.WithCancel(c.ctx)
	done := make(chan []acp.ContentBlock, 1)
	go func() { done <- c.readSteers(typing, turn) }()
	return sync.OnceValue(func() []acp.ContentBlock {
		cancel()
		return <-done
	})
}

func (c *conversation) readSteers(typing context.Context, turn *driver.Turn) (late []acp.ContentBlock) {
	for {
		text, err := c.prompt.ReadMeanwhile(typing)
		if err != nil {
			return nil // a lost keyboard shows at the next prompt
		}
		if c.runCommand(text) {
			continue
		}
		attachments := c.attachments
		message := c.compose(text)
		// Not typing: a message that crosses the turn's end still needs its answer.
		switch err := turn.Steer(c.ctx, message...); {
		case errors.Is(err, driver.ErrNotSteered):
			c.console.Note(console.Line{Text: "Too late for this turn; it will be the next prompt.", TextStyle: console.Dim})
			return message
		case err != nil:
			c.tellError(err)
			c.attachments = attachments
			c.prompt.SetDraft(text)
		}
	}
}
