package acp

import (
	"encoding/json"
	"slices"
)

// SessionConfigID identifies a [SessionConfigOption].
type SessionConfigID string

// SessionConfigValueID identifies one choice of a select option.
type SessionConfigValueID string

// SessionConfigGroupID identifies a [SessionConfigSelectGroup].
type SessionConfigGroupID string

// SessionConfigType is the sort of value that an option takes.
type SessionConfigType string

// The known types of option.
const (
	ConfigSelect  SessionConfigType = "select"
	ConfigBoolean SessionConfigType = "boolean"
)

// SessionConfigOptionCategory says what an option is for, whatever an agent
// calls it.
type SessionConfigOptionCategory string

// The known categories of option.
const (
	CategoryMode         SessionConfigOptionCategory = "mode"
	CategoryModel        SessionConfigOptionCategory = "model"
	CategoryModelConfig  SessionConfigOptionCategory = "model_config"
	CategoryThoughtLevel SessionConfigOptionCategory = "thought_level"
)

// SessionConfigOption is one setting of a session, with its present value.
type SessionConfigOption struct {
	Type        SessionConfigType           `json:"type" acp:"tag"`
	ID          SessionConfigID             `json:"id"`
	Name        string                      `json:"name"`
	Description string                      `json:"description,omitzero"`
	Category    SessionConfigOptionCategory `json:"category,omitzero"`
	// CurrentValue and Options are for ConfigSelect.
	CurrentValue SessionConfigValueID       `json:"currentValue" acp:"for=select"`
	Options      SessionConfigSelectOptions `json:"options" acp:"for=select"`
	// CurrentBool is the value of a ConfigBoolean.
	CurrentBool bool            `json:"-" acp:"for=boolean,name=currentValue"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// SessionConfigSelectOptions is the choices of a select option: a plain list
// or a list of groups. Only one field may be set.
type SessionConfigSelectOptions struct {
	Ungrouped []SessionConfigSelectOption
	Groups    []SessionConfigSelectGroup
}

// All returns every choice in order, grouped or not, in a new slice.
func (o SessionConfigSelectOptions) All() []SessionConfigSelectOption {
	all := slices.Clone(o.Ungrouped)
	for _, g := range o.Groups {
		all = append(all, g.Options...)
	}
	return all
}

// SessionConfigSelectOption is one choice of a select option.
type SessionConfigSelectOption struct {
	Value       SessionConfigValueID `json:"value"`
	Name        string               `json:"name"`
	Description string               `json:"description,omitzero"`
	Meta        json.RawMessage      `json:"_meta,omitzero"`
}

// SessionConfigSelectGroup is choices under one heading.
type SessionConfigSelectGroup struct {
	Group   SessionConfigGroupID        `json:"group"`
	Name    string                      `json:"name"`
	Options []SessionConfigSelectOption `json:"options" acp:"lenient"`
	Meta    json.RawMessage             `json:"_meta,omitzero"`
}

// SetSessionConfigOptionRequest changes one setting. For a select option, set
// Value and leave Type empty. For a boolean, set Bool and make Type
// [ConfigBoolean].
type SetSessionConfigOptionRequest struct {
	SessionID SessionID            `json:"sessionId"`
	ConfigID  SessionConfigID      `json:"configId"`
	Type      SessionConfigType    `json:"type,omitzero" acp:"tag"`
	Value     SessionConfigValueID `json:"value" acp:"for=|select"`
	Bool      bool                 `json:"-" acp:"for=boolean,name=value"`
	Meta      json.RawMessage      `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// SetSessionConfigOptionResponse holds all the options, because setting one
// may change others.
type SetSessionConfigOptionResponse struct {
	ConfigOptions []SessionConfigOption `json:"configOptions" acp:"lenient"`
	Meta          json.RawMessage       `json:"_meta,omitzero"`
}

// ConfigOptionUpdate replaces all the options of a session.
type ConfigOptionUpdate struct {
	ConfigOptions []SessionConfigOption `json:"configOptions" acp:"lenient"`
	Meta          json.RawMessage       `json:"_meta,omitzero"`
}
