package acp

import "encoding/json"

// PromptRequest starts a turn, which lasts until its response.
type PromptRequest struct {
	SessionID SessionID       `json:"sessionId"`
	Prompt    []ContentBlock  `json:"prompt"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// PromptResponse ends a turn.
type PromptResponse struct {
	StopReason StopReason      `json:"stopReason"`
	Usage      *Usage          `json:"usage,omitzero"` // not in stable v1
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// StopReason says why work ended.
type StopReason string

// The known reasons to stop.
const (
	StopEndTurn         StopReason = "end_turn"
	StopMaxTokens       StopReason = "max_tokens"
	StopMaxTurnRequests StopReason = "max_turn_requests"
	StopRefusal         StopReason = "refusal"
	StopCancelled       StopReason = "cancelled"
	StopError           StopReason = "error" // only in a StateUpdate
)

// Usage is an agent's count of tokens. It is not in stable v1, and agents
// differ in whether they count the turn or the whole session.
type Usage struct {
	TotalTokens       int64           `json:"totalTokens"`
	InputTokens       int64           `json:"inputTokens"`
	OutputTokens      int64           `json:"outputTokens"`
	ThoughtTokens     int64           `json:"thoughtTokens,omitzero"`
	CachedReadTokens  int64           `json:"cachedReadTokens,omitzero"`
	CachedWriteTokens int64           `json:"cachedWriteTokens,omitzero"`
	Meta              json.RawMessage `json:"_meta,omitzero"`
}

// CancelNotification asks the agent to end a session's turn with
// [StopCancelled].
type CancelNotification struct {
	SessionID SessionID       `json:"sessionId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}
