package driver

import (
	"maps"
	"slices"
	"strconv"

	"github.com/acpdrive/acpdrive/acp"
)

// A State is what a session's updates and answers add up to.
type State struct {
	Title string
	// UpdatedAt is the time of the last activity, as the agent wrote it.
	UpdatedAt string

	// Mode and Model are the current choices, and Modes and Models what can be
	// chosen. They come from Options where the agent has them there, and from
	// its older lists otherwise. Of several options about the model, they show
	// the one that SetModel used, or else one with the id "model", or the first.
	Mode, Model   string
	Modes, Models []acp.SessionConfigSelectOption
	// Options are the session's settings, in the agent's order.
	Options []acp.SessionConfigOption

	// Commands can be given as the text of a prompt, after a "/".
	Commands []acp.AvailableCommand
	// Plan is the agent's one plan; with [Features.Plans] it may use Plans.
	Plan  []acp.PlanEntry
	Plans map[acp.PlanID]acp.PlanUpdateContent
	// Usage says how full the context is. It is nil until the agent reports it.
	Usage *acp.UsageUpdate
	// Subagents are the session's descendants, with [Features.Subagents].
	Subagents map[acp.SessionID]Subagent
}

// A Subagent is a child session that the agent runs by itself.
type Subagent struct {
	Parent             acp.SessionID
	Title, Description string
	// State is zero until the agent reports one, and after the agent clears it.
	State acp.StateUpdate
	// CanCancel says that [Session.CancelSubagent] is offered.
	CanCancel bool
}

// State returns the session's state as of the last message read, which may be
// ahead of the updates that the caller has seen. Its slices are shared.
func (s *Session) State() State {
	s.mu.Lock()
	state := s.state
	state.Plans, state.Subagents = maps.Clone(state.Plans), maps.Clone(state.Subagents)
	mode, model := s.choices.option(acp.CategoryMode), s.choices.option(acp.CategoryModel)
	s.mu.Unlock()
	if o := state.option(acp.CategoryMode, mode); o != nil {
		state.Mode, state.Modes = string(o.CurrentValue), o.Options.All()
	}
	if o := state.option(acp.CategoryModel, model); o != nil {
		state.Model, state.Models = string(o.CurrentValue), o.Options.All()
	}
	return state
}

// isAbout reports whether o is a choice of the category. Categories are optional,
// so an id that spells the category will do.
func isAbout(o *acp.SessionConfigOption, category acp.SessionConfigOptionCategory) bool {
	return o.Type == acp.ConfigSelect && (o.Category == category || o.Category == "" && string(o.ID) == string(category))
}

// option returns the option that stands for a category, or nil.
func (s *State) option(category acp.SessionConfigOptionCategory, chosen acp.SessionConfigID) *acp.SessionConfigOption {
	for _, id := range []acp.SessionConfigID{chosen, acp.SessionConfigID(category)} {
		if o := s.optionByID(id); o != nil && isAbout(o, category) {
			return o
		}
	}
	for i := range s.Options {
		if isAbout(&s.Options[i], category) {
			return &s.Options[i]
		}
	}
	return nil
}

func (s *State) optionByID(id acp.SessionConfigID) *acp.SessionConfigOption {
	if i := slices.IndexFunc(s.Options, func(o acp.SessionConfigOption) bool { return o.ID == id }); i >= 0 {
		return &s.Options[i]
	}
	return nil
}

// find returns the setting through which a mode or a model can be given the value.
func (s *State) find(category acp.SessionConfigOptionCategory, value string) (setting, bool) {
	if o := s.option(category, ""); o != nil && listed(o.Options.All(), value) {
		return setting{category, o.ID}, true
	}
	for _, o := range s.Options {
		if isAbout(&o, category) && listed(o.Options.All(), value) {
			return setting{category, o.ID}, true
		}
	}
	return setting{category: category}, listed(s.values(category), value)
}

// values returns all that find would take.
func (s *State) values(category acp.SessionConfigOptionCategory) (all []acp.SessionConfigSelectOption) {
	for _, o := range s.Options {
		if isAbout(&o, category) {
			all = append(all, o.Options.All()...)
		}
	}
	switch {
	case all != nil:
		return all
	case category == acp.CategoryMode:
		return s.Modes
	}
	return s.Models
}

// value returns a setting's current value, or "" if there is no such setting.
func (s *State) value(what setting) string {
	switch o := s.optionByID(what.option); {
	case what == setting{category: acp.CategoryMode}:
		return s.Mode
	case what == setting{category: acp.CategoryModel}:
		return s.Model
	case o == nil:
		return ""
	case o.Type == acp.ConfigBoolean:
		return strconv.FormatBool(o.CurrentBool)
	default:
		return string(o.CurrentValue)
	}
}

// assign copies the options first, since the caller may hold them.
func (s *State) assign(what setting, value string) {
	s.Options = slices.Clone(s.Options)
	switch o := s.optionByID(what.option); {
	case what == setting{category: acp.CategoryMode}:
		s.Mode = value
	case what == setting{category: acp.CategoryModel}:
		s.Model = value
	case o == nil:
	case o.Type == acp.ConfigBoolean:
		o.CurrentBool = value == "true"
	default:
		o.CurrentValue = acp.SessionConfigValueID(value)
	}
}

func (s *State) open(modes *acp.SessionModeState, options []acp.SessionConfigOption, models *acp.SessionModelState) {
	if options != nil {
		s.Options = options
	}
	if modes != nil {
		s.Mode = string(modes.CurrentModeID)
		for _, m := range modes.AvailableModes {
			s.Modes = append(s.Modes, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueID(m.ID), Name: m.Name, Description: m.Description, Meta: m.Meta})
		}
	}
	if models != nil {
		s.Model = string(models.CurrentModelID)
		for _, m := range models.AvailableModels {
			s.Models = append(s.Models, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueID(m.ModelID), Name: m.Name, Description: m.Description, Meta: m.Meta})
		}
	}
}

func (s *State) fold(update acp.Update) {
	switch u := update.(type) {
	case *acp.SessionInfoUpdate:
		u.Title.Apply(&s.Title)
		u.UpdatedAt.Apply(&s.UpdatedAt)
	case *acp.CurrentModeUpdate:
		s.foldMode(string(u.CurrentModeID))
	case *acp.ConfigOptionUpdate:
		s.Options = u.ConfigOptions
	case *acp.AvailableCommandsUpdate:
		s.Commands = u.AvailableCommands
	case *acp.UsageUpdate:
		s.Usage = u
	case *acp.Plan:
		s.Plan = u.Entries
	case *acp.PlanUpdate:
		setEntry(&s.Plans, u.Plan.PlanID, u.Plan)
	case *acp.PlanRemoved:
		delete(s.Plans, u.PlanID)
	}
}

// foldMode also updates the mode option. Some agents have that option, yet announce
// a change only with current_mode_update.
func (s *State) foldMode(mode string) {
	s.Mode = mode
	if what, ok := s.find(acp.CategoryMode, mode); ok {
		s.assign(what, mode)
	}
}

func (s *State) foldSubagent(parent acp.SessionID, u *acp.SubagentUpdate) {
	child, known := s.Subagents[u.SessionID]
	if !known {
		child.Parent = parent
	}
	u.Title.Apply(&child.Title)
	u.Description.Apply(&child.Description)
	u.State.Apply(&child.State)
	if offers, _ := u.Capabilities.Get(); !u.Capabilities.IsZero() {
		child.CanCancel = offers.Cancel != nil
	}
	setEntry(&s.Subagents, u.SessionID, child)
}

func setEntry[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// A stateBudget bounds the plans and subagents of a State, whose number is up
// to the agent, by the size of their updates.
type stateBudget struct {
	sizes map[stateKey]int
	total int
}

type stateKey struct {
	plan     acp.PlanID
	subagent acp.SessionID
}

func (b *stateBudget) admit(key stateKey, size, limit int) bool {
	growth := max(0, size+eventSize-b.sizes[key])
	if b.total+growth > limit {
		return false
	}
	b.total += growth
	setEntry(&b.sizes, key, b.sizes[key]+growth)
	return true
}

// admitPlan is admit for plans with an id. It returns true for any other update.
func (b *stateBudget) admitPlan(update acp.Update, size, limit int) bool {
	switch u := update.(type) {
	case *acp.PlanUpdate:
		return b.admit(stateKey{plan: u.Plan.PlanID}, size, limit)
	case *acp.PlanRemoved:
		b.total -= b.sizes[stateKey{plan: u.PlanID}]
		delete(b.sizes, stateKey{plan: u.PlanID})
	}
	return true
}
