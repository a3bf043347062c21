package driver

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// A setting is something that the caller can choose.
type setting struct {
	category acp.SessionConfigOptionCategory // empty for SetOption
	option   acp.SessionConfigID             // empty for the older lists of modes and models
}

func (s setting) String() string {
	if s.category != "" {
		return "the " + string(s.category)
	}
	return fmt.Sprintf("the option %q", s.option)
}

// choices remembers what the caller has chosen, to tell when the agent departs
// from it. Session.mu guards it.
type choices struct {
	made     []choice // the latest last
	underWay int
	// The counts of current_mode_update and of config_option_update.
	modeUpdates, optionUpdates int
	// expected is set when an answer leaves out the options, and closed when
	// they come.
	expected chan struct{}
}

type choice struct {
	setting
	value string
	held  bool // the agent has the value, as far as the caller has been told
}

// record replaces the earlier choice for the same option or list.
func (c *choices) record(what setting, value string, held bool) {
	i := slices.IndexFunc(c.made, func(old choice) bool { return old.setting == what || what.option != "" && old.option == what.option })
	if i >= 0 {
		what.category = cmp.Or(what.category, c.made[i].category)
		c.made = slices.Delete(c.made, i, i+1)
	}
	c.made = append(c.made, choice{what, value, held})
}

// option returns the option through which the category was last chosen, if any.
func (c *choices) option(category acp.SessionConfigOptionCategory) (id acp.SessionConfigID) {
	if c != nil {
		for _, made := range c.made {
			if made.category == category {
				id = made.option
			}
		}
	}
	return id
}

// updatesOf counts the updates that could have changed a setting.
func (c *choices) updatesOf(what setting) (n int) {
	if what.option != "" {
		n = c.optionUpdates
	}
	if what.category == acp.CategoryMode {
		n += c.modeUpdates
	}
	return n
}

func (c *choices) optionsCame() {
	if c.expected != nil {
		close(c.expected)
		c.expected = nil
	}
}

// optionsExpected returns nil, or a channel that is closed when the agent sends
// the options that its last answer left out.
func (s *Session) optionsExpected() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.choices == nil {
		return nil
	}
	return s.choices.expected
}

// beginChoosing puts off warnings about changed settings until end is called.
func (s *Session) beginChoosing() (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.choices == nil {
		s.choices = &choices{}
	}
	s.choices.underWay++
	return func() { s.checkChoices(func(c *choices) { c.underWay-- }) }
}

// noteSettings runs on the reader, after an update has been folded.
func (s *Session) noteSettings(n *acp.SessionNotification) {
	switch n.Update.(type) {
	case *acp.CurrentModeUpdate:
		if n.SessionID == s.id {
			s.checkChoices(func(c *choices) { c.modeUpdates++ })
		}
	case *acp.ConfigOptionUpdate:
		if n.SessionID == s.id {
			s.checkChoices(func(c *choices) { c.optionUpdates++; c.optionsCame() })
		}
	}
}

// checkChoices applies change, and then warns of each choice that no longer holds.
func (s *Session) checkChoices(change func(*choices)) {
	var changed []string
	s.mu.Lock()
	if c := s.choices; c != nil {
		change(c)
		for i, made := range c.made {
			if has := s.state.value(made.setting); made.held && c.underWay == 0 && has != "" && has != made.value {
				c.made[i].held = false
				changed = append(changed, fmt.Sprintf("%v is now %.200q, not %q", made.setting, has, made.value))
			}
		}
	}
	s.mu.Unlock()
	for _, detail := range changed {
		s.agent.warn(s, WarningSettingChanged, "the agent changed a setting that was chosen", detail)
	}
}
