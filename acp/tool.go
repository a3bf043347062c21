package acp

import "encoding/json"

// ToolCallID identifies a [ToolCall] within its session.
type ToolCallID string

// ToolKind is what a tool does, according to the agent.
type ToolKind string

// The known kinds of tool.
const (
	ToolRead       ToolKind = "read"
	ToolEdit       ToolKind = "edit"
	ToolDelete     ToolKind = "delete"
	ToolMove       ToolKind = "move"
	ToolSearch     ToolKind = "search"
	ToolExecute    ToolKind = "execute"
	ToolThink      ToolKind = "think"
	ToolFetch      ToolKind = "fetch"
	ToolSwitchMode ToolKind = "switch_mode"
	ToolOther      ToolKind = "other"
)

// ToolCallStatus is the progress of a tool call.
type ToolCallStatus string

// The known statuses of a tool call.
const (
	ToolPending    ToolCallStatus = "pending"
	ToolInProgress ToolCallStatus = "in_progress"
	ToolCompleted  ToolCallStatus = "completed"
	ToolFailed     ToolCallStatus = "failed"
)

// ToolCall announces that the agent is using a tool. Each [ToolCallUpdate]
// with its id then changes it.
type ToolCall struct {
	ToolCallID ToolCallID         `json:"toolCallId"`
	Title      string             `json:"title"`           // for display
	Name       string             `json:"name,omitzero"`   // the tool's own name
	Kind       ToolKind           `json:"kind,omitzero"`   // empty means ToolOther
	Status     ToolCallStatus     `json:"status,omitzero"` // empty means ToolPending
	Content    []ToolCallContent  `json:"content,omitzero"`
	Locations  []ToolCallLocation `json:"locations,omitzero"`
	RawInput   json.RawMessage    `json:"rawInput,omitzero"`
	RawOutput  json.RawMessage    `json:"rawOutput,omitzero"`
	Meta       json.RawMessage    `json:"_meta,omitzero"`
}

// ToolCallUpdate changes a [ToolCall]. A zero field leaves the call's field as
// it is, and any other value replaces it. So an empty list that is not nil
// clears the call's list.
type ToolCallUpdate struct {
	ToolCallID ToolCallID         `json:"toolCallId"`
	Title      *string            `json:"title,omitzero"`
	Name       *string            `json:"name,omitzero"`
	Kind       ToolKind           `json:"kind,omitzero"`
	Status     ToolCallStatus     `json:"status,omitzero"`
	Content    []ToolCallContent  `json:"content,omitzero"`
	Locations  []ToolCallLocation `json:"locations,omitzero"`
	RawInput   json.RawMessage    `json:"rawInput,omitzero"`
	RawOutput  json.RawMessage    `json:"rawOutput,omitzero"`
	Meta       json.RawMessage    `json:"_meta,omitzero"`
}

// Apply merges u into c. It does not compare their ids. If c has no id it takes
// u's, because agents do update calls that they never announced. Afterwards c
// shares slices with u, but Apply never writes to a slice's items.
func (c *ToolCall) Apply(u *ToolCallUpdate) {
	if c.ToolCallID == "" {
		c.ToolCallID = u.ToolCallID
	}
	if u.Title != nil {
		c.Title = *u.Title
	}
	if u.Name != nil {
		c.Name = *u.Name
	}
	if u.Kind != "" {
		c.Kind = u.Kind
	}
	if u.Status != "" {
		c.Status = u.Status
	}
	if u.Content != nil {
		c.Content = u.Content
	}
	if u.Locations != nil {
		c.Locations = u.Locations
	}
	if u.RawInput != nil {
		c.RawInput = u.RawInput
	}
	if u.RawOutput != nil {
		c.RawOutput = u.RawOutput
	}
	if u.Meta != nil {
		c.Meta = u.Meta
	}
}

// ToolCallLocation is a place that a tool reads or changes.
type ToolCallLocation struct {
	Path string          `json:"path"`
	Line *int64          `json:"line,omitzero"`
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// ToolCallContent is something that a tool call shows. It is one of
// [*Content], [*Diff], [*Terminal], [*SessionReference] and
// [*UnknownToolCallContent].
type ToolCallContent interface{ isToolCallContent() }

// Content is an ordinary block as a tool's output.
type Content struct {
	Content ContentBlock    `json:"content"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// Diff is a change to one file.
type Diff struct {
	Path    string          `json:"path"`
	OldText *string         `json:"oldText,omitzero"` // nil for a new file
	NewText string          `json:"newText"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// Terminal refers to the live output of a terminal.
type Terminal struct {
	TerminalID TerminalID      `json:"terminalId"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// SessionReference refers to another session, such as a subagent's.
type SessionReference struct {
	SessionID SessionID       `json:"sessionId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// UnknownToolCallContent is content of a type that this package does not know,
// or a diff in a form that it cannot read.
type UnknownToolCallContent struct {
	Type string
	Raw  json.RawMessage // the whole object, which is what gets marshalled
}

func (*Content) isToolCallContent()                {}
func (*Diff) isToolCallContent()                   {}
func (*Terminal) isToolCallContent()               {}
func (*SessionReference) isToolCallContent()       {}
func (*UnknownToolCallContent) isToolCallContent() {}
