package acp

import "encoding/json"

// SessionID identifies a conversation. The agent chooses it.
type SessionID string

// NewSessionRequest starts a conversation. Its directories are absolute.
type NewSessionRequest struct {
	Cwd                   string          `json:"cwd"`
	AdditionalDirectories []string        `json:"additionalDirectories,omitzero" acp:"strict"`
	MCPServers            []MCPServer     `json:"mcpServers" acp:"nullable"`
	SystemPrompt          *SystemPrompt   `json:"systemPrompt,omitzero" acp:"strict"`
	Meta                  json.RawMessage `json:"_meta,omitzero"`
}

// NewSessionResponse names the new session and gives its settings.
type NewSessionResponse struct {
	SessionID     SessionID             `json:"sessionId"`
	Modes         *SessionModeState     `json:"modes,omitzero"`
	ConfigOptions []SessionConfigOption `json:"configOptions,omitzero"`
	Models        *SessionModelState    `json:"models,omitzero"` // not in stable v1
	Meta          json.RawMessage       `json:"_meta,omitzero"`
}

// LoadSessionRequest reopens a stored session. The agent replays its history
// as updates before it answers.
type LoadSessionRequest struct {
	SessionID             SessionID       `json:"sessionId"`
	Cwd                   string          `json:"cwd"`
	AdditionalDirectories []string        `json:"additionalDirectories,omitzero" acp:"strict"`
	MCPServers            []MCPServer     `json:"mcpServers" acp:"nullable"`
	SystemPrompt          *SystemPrompt   `json:"systemPrompt,omitzero" acp:"strict"`
	Meta                  json.RawMessage `json:"_meta,omitzero"`
}

// LoadSessionResponse ends the replay and gives the session's settings.
type LoadSessionResponse struct {
	Modes         *SessionModeState     `json:"modes,omitzero"`
	ConfigOptions []SessionConfigOption `json:"configOptions,omitzero"`
	Models        *SessionModelState    `json:"models,omitzero"` // not in stable v1
	Meta          json.RawMessage       `json:"_meta,omitzero"`
}

// ResumeSessionRequest reopens a stored session with no replay.
type ResumeSessionRequest struct {
	SessionID             SessionID       `json:"sessionId"`
	Cwd                   string          `json:"cwd"`
	AdditionalDirectories []string        `json:"additionalDirectories,omitzero" acp:"strict"`
	MCPServers            []MCPServer     `json:"mcpServers,omitzero" acp:"strict"`
	SystemPrompt          *SystemPrompt   `json:"systemPrompt,omitzero" acp:"strict"`
	Meta                  json.RawMessage `json:"_meta,omitzero"`
}

// ResumeSessionResponse gives the resumed session's settings.
type ResumeSessionResponse struct {
	Modes         *SessionModeState     `json:"modes,omitzero"`
	ConfigOptions []SessionConfigOption `json:"configOptions,omitzero"`
	Models        *SessionModelState    `json:"models,omitzero"` // not in stable v1
	Meta          json.RawMessage       `json:"_meta,omitzero"`
}

// SystemPromptMode says how a [SystemPrompt] combines with the agent's own.
type SystemPromptMode string

// The known modes of a system prompt.
const (
	SystemPromptAppend   SystemPromptMode = "append"
	SystemPromptOverride SystemPromptMode = "override"
)

// SystemPrompt is the client's instructions for a whole session.
type SystemPrompt struct {
	Mode    SystemPromptMode `json:"mode"`
	Content []ContentBlock   `json:"content"`
	Meta    json.RawMessage  `json:"_meta,omitzero"`
}

// ListSessionsRequest asks for one page of the agent's stored sessions.
type ListSessionsRequest struct {
	Cwd    string          `json:"cwd,omitzero" acp:"strict"`    // only sessions in this directory
	Cursor string          `json:"cursor,omitzero" acp:"strict"` // the last page's NextCursor
	Meta   json.RawMessage `json:"_meta,omitzero"`
}

// ListSessionsResponse is one page of sessions.
type ListSessionsResponse struct {
	Sessions   []SessionInfo   `json:"sessions" acp:"lenient"`
	NextCursor string          `json:"nextCursor,omitzero"` // empty on the last page
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// SessionInfo describes a stored session.
type SessionInfo struct {
	SessionID             SessionID       `json:"sessionId"`
	Cwd                   string          `json:"cwd"`
	AdditionalDirectories []string        `json:"additionalDirectories,omitzero"`
	Title                 string          `json:"title,omitzero"`
	UpdatedAt             string          `json:"updatedAt,omitzero"` // ISO 8601
	Meta                  json.RawMessage `json:"_meta,omitzero"`
}

// CloseSessionRequest stops a session's work and frees what it holds.
type CloseSessionRequest struct {
	SessionID SessionID       `json:"sessionId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// CloseSessionResponse confirms that a session is closed.
type CloseSessionResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// DeleteSessionRequest removes a session from the agent's list.
type DeleteSessionRequest struct {
	SessionID SessionID       `json:"sessionId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// DeleteSessionResponse confirms that a session is deleted.
type DeleteSessionResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}
