package acp

import "encoding/json"

// SubagentUpdate announces or changes a child of the session that it arrives
// on. The child's own updates then come under the child's id.
type SubagentUpdate struct {
	SessionID    SessionID                          `json:"sessionId"` // the child's
	Title        Patch[string]                      `json:"title,omitzero"`
	Description  Patch[string]                      `json:"description,omitzero"`
	Capabilities Patch[SubagentSessionCapabilities] `json:"capabilities,omitzero"`
	State        Patch[StateUpdate]                 `json:"state,omitzero"`
	// A child that has no Cwd or no AdditionalDirectories uses its parent's.
	Cwd                   Patch[string]   `json:"cwd,omitzero" acp:"strict"`
	AdditionalDirectories Patch[[]string] `json:"additionalDirectories,omitzero" acp:"strict"`
	// Meta is a patch too: nil leaves it, and the JSON text null clears it.
	Meta json.RawMessage `json:"_meta,omitzero" acp:"keepnull"`
}

// SubagentSessionCapabilities is what the client may do to a child session.
type SubagentSessionCapabilities struct {
	Cancel *Capability     `json:"cancel,omitzero"`
	Meta   json.RawMessage `json:"_meta,omitzero"`
}

// WorkState is what a child session is doing.
type WorkState string

// The known states of work.
const (
	StateRunning        WorkState = "running"
	StateIdle           WorkState = "idle"
	StateRequiresAction WorkState = "requires_action"
	StateUnknown        WorkState = "unknown" // the agent cannot tell
)

// StateUpdate is the present state of a child session.
type StateUpdate struct {
	State WorkState `json:"state" acp:"tag"`
	// StopReason may come with StateIdle, and Error with StopError.
	StopReason StopReason      `json:"stopReason,omitzero" acp:"for=idle"`
	Error      *Error          `json:"error,omitzero" acp:"for=idle"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// SessionMessage announces or changes a message between two sessions.
type SessionMessage struct {
	MessageID          MessageID        `json:"messageId"`
	SenderSessionID    Patch[SessionID] `json:"senderSessionId,omitzero"`
	RecipientSessionID Patch[SessionID] `json:"recipientSessionId,omitzero"`
	// These are the same message's id in the session at the other end.
	SenderMessageID    Patch[MessageID]      `json:"senderMessageId,omitzero"`
	RecipientMessageID Patch[MessageID]      `json:"recipientMessageId,omitzero"`
	Content            Patch[[]ContentBlock] `json:"content,omitzero"`
	// Meta is a patch too: nil leaves it, and the JSON text null clears it.
	Meta json.RawMessage `json:"_meta,omitzero" acp:"keepnull"`
}

// SessionMessageChunk adds a block to a [SessionMessage].
type SessionMessageChunk struct {
	MessageID MessageID       `json:"messageId"`
	Content   ContentBlock    `json:"content" acp:"anytext"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}
