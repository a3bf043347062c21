package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// choiceCommand returns the command that lists or sets the mode or the model.
func choiceCommand(name, current string, choices []acp.SessionConfigSelectOption, set func(context.Context, string) error) command {
	values := func(*conversation, string) []console.Suggestion { return suggestChoices("", current, choices) }
	return command{name, "[NAME]", fmt.Sprintf("List the %ss, or choose one", name), func(c *conversation, value string) error {
		if value == "" {
			c.console.List(values(c, ""))
			return nil
		}
		if name == "mode" {
			c.progress.ExpectMode(value)
		}
		return c.change(name, value, func(ctx context.Context) error { return set(ctx, value) })
	}, values}
}

func suggestChoices(prefix, current string, choices []acp.SessionConfigSelectOption) (list []console.Suggestion) {
	for _, choice := range choices {
		s := console.Suggestion{Text: prefix + string(choice.Value), Label: prefix + string(choice.Value), About: cmp.Or(choice.Description, choice.Name)}
		if string(choice.Value) == current {
			s.Label += " (current)"
		}
		list = append(list, s)
	}
	return list
}

func (c *conversation) optionValues(string) (list []console.Suggestion) {
	for _, option := range c.session.State().Options {
		current, choices := choicesOf(option)
		list = append(list, suggestChoices(string(option.ID)+"=", current, choices)...)
	}
	return list
}

func (c *conversation) setOption(pair string) error {
	if pair == "" {
		c.console.List(c.optionValues(""))
		return nil
	}
	id, value, ok := strings.Cut(pair, "=")
	if !ok {
		return errors.New("give an option and its value: /option ID=VALUE")
	}
	return c.change(id, value, func(ctx context.Context) error { return c.session.SetOption(ctx, acp.SessionConfigID(id), value) })
}

// change makes a setting within --start-timeout, and confirms it.
func (c *conversation) change(name, value string, set func(context.Context) error) error {
	ctx, cancel := c.startContext(c.ctx)
	defer cancel()
	err := set(ctx)
	if err == nil {
		c.console.Note(console.Line{Text: plain.Line(name + " is now " + value), TextStyle: console.Dim})
	}
	return err
}
