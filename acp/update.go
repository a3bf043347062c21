package acp

import "encoding/json"

// SessionNotification carries one update of a session.
type SessionNotification struct {
	SessionID SessionID       `json:"sessionId"`
	Update    Update          `json:"update"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// Update is one event in a session. Switch on its type: there is a pointer
// type for each [UpdateKind], and [*UnknownUpdate] for the rest. Later
// releases may add types, so keep a default case.
type Update interface {
	// UpdateKind returns the update's name on the wire.
	UpdateKind() UpdateKind
	isUpdate()
}

// UnknownUpdate is an update of a kind that this package does not know, or
// one that it could not decode.
type UnknownUpdate struct {
	Kind UpdateKind
	// Raw is the whole update, and is what [Marshal] writes. If the update
	// passed the memory limit of [Unmarshal], Raw holds only its kind.
	Raw json.RawMessage
	// Err says why the update could not be decoded. It is nil if the kind is
	// merely unknown.
	Err error
}

// UpdateKind returns u.Kind.
func (u *UnknownUpdate) UpdateKind() UpdateKind { return u.Kind }

func (*UnknownUpdate) isUpdate() {}

// MessageID is shared by the chunks of one message.
type MessageID string

// UserMessageChunk is a piece of what the user said, as in a replay.
type UserMessageChunk struct {
	Content   ContentBlock    `json:"content" acp:"anytext"`
	MessageID MessageID       `json:"messageId,omitzero"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// AgentMessageChunk is a piece of the agent's reply.
type AgentMessageChunk struct {
	Content   ContentBlock    `json:"content" acp:"anytext"`
	MessageID MessageID       `json:"messageId,omitzero"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// AgentThoughtChunk is a piece of the agent's reasoning.
type AgentThoughtChunk struct {
	Content   ContentBlock    `json:"content" acp:"anytext"`
	MessageID MessageID       `json:"messageId,omitzero"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// AvailableCommandsUpdate replaces the session's list of slash commands.
type AvailableCommandsUpdate struct {
	AvailableCommands []AvailableCommand `json:"availableCommands" acp:"lenient"`
	Meta              json.RawMessage    `json:"_meta,omitzero"`
}

// AvailableCommand is run by a prompt that starts with a slash and its name.
type AvailableCommand struct {
	Name        string                 `json:"name"`
	Description string                 `json:"description"`
	Input       *AvailableCommandInput `json:"input,omitzero"` // nil if it takes none
	Meta        json.RawMessage        `json:"_meta,omitzero"`
}

// AvailableCommandInput describes the text that follows a command's name.
type AvailableCommandInput struct {
	Hint string          `json:"hint"`
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// SessionInfoUpdate changes the fields of a session's [SessionInfo].
type SessionInfoUpdate struct {
	Title     Patch[string]   `json:"title,omitzero"`
	UpdatedAt Patch[string]   `json:"updatedAt,omitzero"` // ISO 8601
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// UsageUpdate reports how full the context window is, in tokens.
type UsageUpdate struct {
	Used int64           `json:"used"`
	Size int64           `json:"size"`
	Cost *Cost           `json:"cost,omitzero"` // of the session so far
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// Cost is a sum of money.
type Cost struct {
	Amount   float64         `json:"amount"`
	Currency string          `json:"currency"` // ISO 4217
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// NoticeSeverity is how serious a [Notice] is.
type NoticeSeverity string

// The known severities.
const (
	NoticeInfo    NoticeSeverity = "info"
	NoticeWarning NoticeSeverity = "warning"
	NoticeError   NoticeSeverity = "error"
)

// Notice is a message for the user that is not part of the conversation.
type Notice struct {
	Severity    NoticeSeverity  `json:"severity"`
	Title       string          `json:"title"`
	Description string          `json:"description,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}
