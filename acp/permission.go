package acp

import "encoding/json"

// RequestPermissionRequest asks whether a tool call may go ahead.
type RequestPermissionRequest struct {
	SessionID SessionID `json:"sessionId"`
	// ToolCall may leave out whatever earlier updates have said.
	ToolCall ToolCallUpdate     `json:"toolCall"`
	Options  []PermissionOption `json:"options"`
	Meta     json.RawMessage    `json:"_meta,omitzero"`
}

// PermissionOptionID identifies a [PermissionOption]. Agents spell these as
// they like: choose an option by its kind.
type PermissionOptionID string

// PermissionOptionKind is what choosing an option means.
type PermissionOptionKind string

// The known kinds of option.
const (
	AllowOnce    PermissionOptionKind = "allow_once"
	AllowAlways  PermissionOptionKind = "allow_always"
	RejectOnce   PermissionOptionKind = "reject_once"
	RejectAlways PermissionOptionKind = "reject_always"
)

// PermissionOption is one answer that the agent accepts.
type PermissionOption struct {
	OptionID PermissionOptionID   `json:"optionId"`
	Name     string               `json:"name"`
	Kind     PermissionOptionKind `json:"kind"`
	Meta     json.RawMessage      `json:"_meta,omitzero"`
}

// RequestPermissionResponse answers a [RequestPermissionRequest].
type RequestPermissionResponse struct {
	Outcome RequestPermissionOutcome `json:"outcome"`
	Meta    json.RawMessage          `json:"_meta,omitzero"`
}

// OutcomeKind says how a request for permission ended.
type OutcomeKind string

// The known outcomes.
const (
	OutcomeSelected  OutcomeKind = "selected"
	OutcomeCancelled OutcomeKind = "cancelled" // the turn was cancelled first
)

// RequestPermissionOutcome is the option chosen, or that none was.
type RequestPermissionOutcome struct {
	Outcome  OutcomeKind        `json:"outcome" acp:"tag"`
	OptionID PermissionOptionID `json:"optionId" acp:"for=selected"` // for OutcomeSelected
	Meta     json.RawMessage    `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}
