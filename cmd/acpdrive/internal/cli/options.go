package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// choicesOf returns an option's value and its choices, as SetOption spells them.
func choicesOf(option acp.SessionConfigOption) (current string, choices []acp.SessionConfigSelectOption) {
	if option.Type == acp.ConfigBoolean {
		return strconv.FormatBool(option.CurrentBool), []acp.SessionConfigSelectOption{{Value: "true", Name: option.Name}, {Value: "false", Name: option.Name}}
	}
	return string(option.CurrentValue), option.Options.All()
}

// startContext bounds the opening of a session, or a change of its settings.
func (f *limitFlags) startContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := time.Duration(f.startTimeout)
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, &driver.TimeoutError{Kind: driver.TimeoutStart, After: limit})
}
