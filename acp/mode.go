package acp

import "encoding/json"

// SessionModeID identifies a [SessionMode].
type SessionModeID string

// SessionModeState is the modes of a session and the current one.
type SessionModeState struct {
	CurrentModeID  SessionModeID   `json:"currentModeId"`
	AvailableModes []SessionMode   `json:"availableModes" acp:"lenient"`
	Meta           json.RawMessage `json:"_meta,omitzero"`
}

// SessionMode is a way of working, such as planning without editing.
type SessionMode struct {
	ID          SessionModeID   `json:"id"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}

// SetSessionModeRequest switches a session to one of its modes.
type SetSessionModeRequest struct {
	SessionID SessionID       `json:"sessionId"`
	ModeID    SessionModeID   `json:"modeId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// SetSessionModeResponse confirms a change of mode.
type SetSessionModeResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// CurrentModeUpdate reports that a session's mode has changed.
type CurrentModeUpdate struct {
	CurrentModeID SessionModeID   `json:"currentModeId" acp:"alias=modeId"`
	Meta          json.RawMessage `json:"_meta,omitzero"`
}
